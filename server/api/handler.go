package api

import (
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"gatehouse/internal/errkind"
)

// The media types of requests and replies.
const (
	jsonType   = "application/json"
	jsonlType  = "application/x-ndjson"
	csvType    = "text/csv"
	binaryType = "application/octet-stream"
)

// A handler answers a request. Its other fields describe the request and the reply, for the OpenAPI description.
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

// replyJSON makes a handler that sends the result of f as JSON.
func replyJSON[Out any](f func(request) (Out, error)) handler {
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

// exchangeJSON is replyJSON for a function that also takes the request's JSON body.
func exchangeJSON[In, Out any](f func(request, In) (Out, error)) handler {
	return replyJSON(func(r request) (out Out, err error) {
		var in In
		if err := r.readBody(r.Body, &in); err != nil {
			return out, err
		}
		if r.caller, err = r.reauthenticate(); err != nil {
			return out, err
		}
		return f(r, in)
	}).withBody(reflect.TypeFor[In]())
}

// replyNoContent makes a handler of a function with no result.
func replyNoContent(f func(request) error) handler {
	return handler{serve: func(w http.ResponseWriter, r request) error {
		err := f(r)
		if err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
		return err
	}}
}

// replyStream makes a handler of a function that writes one of these media types itself.
func replyStream(f func(http.ResponseWriter, request) error, media ...string) handler {
	return handler{media: media, serve: func(w http.ResponseWriter, r request) error {
		if err := r.reply.Stream(r.Context()); err != nil {
			return err
		}
		return f(w, r)
	}}
}

// withBody names the type of the JSON body that the handler reads.
func (h handler) withBody(body reflect.Type) handler {
	h.in = body
	return h
}

// withUpload says that the handler reads its body with request.upload.
func (h handler) withUpload() handler {
	h.uploads = true
	return h
}

// withQuery names the parameters that the handler takes in the query.
func (h handler) withQuery(query ...string) handler {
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
