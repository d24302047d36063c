package api

import (
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"gatehouse/internal/errkind"
)

const jsonType, jsonlType, csvType = "application/json", "application/x-ndjson", "text/csv"

// A handler answers a request, and says what it takes and gives.
type handler struct {
	// serve returns an error only before it has written anything.
	serve func(http.ResponseWriter, request) error
	// in and out are the JSON bodies, or nil. A stream has media types in place of out.
	in, out reflect.Type
	media   []string
	query   []string
	// uploads says that the body is JSON Lines, of any length.
	uploads bool
}

// gives makes a handler of a function whose result is the reply.
func gives[Out any](f func(request) (Out, error)) handler {
	return handler{out: reflect.TypeFor[Out](), serve: func(w http.ResponseWriter, r request) error {
		if r.Method == http.MethodGet {
			if err := r.reply.AwaitTurn(r.Context()); err != nil {
				return err
			}
		}
		out, err := f(r)
		if err == nil {
			writeJSON(w, http.StatusOK, out)
		}
		return err
	}}
}

// takes is gives for a function that also reads the request's body.
func takes[In, Out any](f func(request, In) (Out, error)) handler {
	return gives(func(r request) (out Out, err error) {
		var in In
		if err := r.readBody(r.Body, &in); err != nil {
			return out, err
		}
		if r.caller, err = r.identify(); err != nil {
			return out, err
		}
		return f(r, in)
	}).reading(reflect.TypeFor[In]())
}

// does makes a handler of a function with no result.
func does(f func(request) error) handler {
	return handler{serve: func(w http.ResponseWriter, r request) error {
		err := f(r)
		if err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
		return err
	}}
}

// streams makes a handler of a function that writes one of these media types itself.
func streams(f func(http.ResponseWriter, request) error, media ...string) handler {
	return handler{media: media, serve: func(w http.ResponseWriter, r request) error {
		if err := r.reply.Stream(r.Context()); err != nil {
			return err
		}
		return f(w, r)
	}}
}

func (h handler) reading(body reflect.Type) handler {
	h.in = body
	return h
}

func (h handler) uploading() handler {
	h.uploads = true
	return h
}

// with names the parameters that the handler takes in the query.
func (h handler) with(query ...string) handler {
	h.query = query
	return h
}

// answer refuses a parameter that the handler does not take, since ignoring a filter would widen the reply.
func (h handler) answer(w http.ResponseWriter, r request) (err error) {
	if r.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return errkind.Errorf(errkind.ErrInvalid, "the query cannot be read: %v", err)
	}
	for name, values := range r.query {
		switch {
		case len(h.query) == 0:
			return errkind.Errorf(errkind.ErrInvalid, "this route takes no parameters: remove the query")
		case !slices.Contains(h.query, name):
			return errkind.Errorf(errkind.ErrInvalid, "there is no parameter %.40q: choose from %s", name, strings.Join(h.query, ", "))
		case len(values) > 1:
			return errkind.Errorf(errkind.ErrInvalid, "%s is given more than once: keep one", name)
		}
	}
	return h.serve(w, r)
}
