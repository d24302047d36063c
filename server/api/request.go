package api

import (
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/policy"
	"gatehouse/server/flow"
)

// A request is an HTTP request whose caller is known.
type request struct {
	*http.Request
	caller *policy.Caller
	// reauthenticate checks the token again. A sender can hold a body back until they have lost
	// their rights, so a handler calls this after it has read a body or has waited.
	reauthenticate func() (*policy.Caller, error)
	// upload is the body without the limit on its size or on the time it takes.
	// It ends in an error if the caller has lost their rights meanwhile.
	upload func() io.Reader
	// query holds the parameters that the route takes, and no others.
	query url.Values
	// cost is what the body takes of the request's memory lease.
	cost memory.Cost
	// reply is the writer that the handler is given.
	reply *flow.Reply
}

func (a *API) newRequest(reply *flow.Reply, r *http.Request, caller *policy.Caller) request {
	reauthenticate := func() (*policy.Caller, error) { return a.authenticate(r) }
	stillAllowed := checkAtEOF(func() error {
		_, err := reauthenticate()
		return err
	})
	upload := func() io.Reader {
		_ = http.NewResponseController(reply).SetReadDeadline(time.Time{})
		return io.MultiReader(r.Body, stillAllowed)
	}
	return request{
		Request: r, caller: caller, reauthenticate: reauthenticate, upload: upload,
		cost: a.core.Memory.RequestCost(a.opts.MaxRequest), reply: reply,
	}
}

func (r request) project() string { return r.PathValue("project") }

// intParam reads a query parameter that is a whole number from least to most. It returns fallback if that is not given.
func (r request) intParam(name string, least, fallback, most int) (int, error) {
	if !r.query.Has(name) {
		return fallback, nil
	}
	n, err := strconv.Atoi(r.query.Get(name))
	if err != nil || n < least || n > most {
		return 0, errkind.Errorf(errkind.ErrInvalid, "%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

// boolParam reads a query parameter that is true or false. One that is not given is false.
func (r request) boolParam(name string) (bool, error) {
	set, err := strconv.ParseBool(r.query.Get(name))
	if err != nil && r.query.Has(name) {
		return false, errkind.Errorf(errkind.ErrInvalid, "%s must be true or false", name)
	}
	return set, nil
}

// requireOwner refuses every caller but the server's owner. act completes "only the server's owner can".
func (r request) requireOwner(act string) error {
	if !r.caller.Owner {
		return errkind.Errorf(errkind.ErrForbidden, "only the server's owner can %s, which spans every project", act)
	}
	return nil
}
