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
	// identify authenticates it again. A body can be held back until its sender has
	// lost their rights, so whatever reads one, or waits, does that next.
	identify func() (*policy.Caller, error)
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
	identify := func() (*policy.Caller, error) { return a.authenticate(r) }
	stillAllowed := lastCheck(func() error {
		_, err := identify()
		return err
	})
	upload := func() io.Reader {
		_ = http.NewResponseController(reply).SetReadDeadline(time.Time{})
		return io.MultiReader(r.Body, stillAllowed)
	}
	return request{
		Request: r, caller: caller, identify: identify, upload: upload,
		cost: a.core.Memory.RequestCost(a.opts.MaxRequest), reply: reply,
	}
}

func (r request) project() string { return r.PathValue("project") }

// number reads a parameter that is a whole number.
func (r request) number(name string, least, usual, most int) (int, error) {
	if !r.query.Has(name) {
		return usual, nil
	}
	n, err := strconv.Atoi(r.query.Get(name))
	if err != nil || n < least || n > most {
		return 0, errkind.Errorf(errkind.ErrInvalid, "%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

// flag reads a parameter that is true or false.
func (r request) flag(name string) (bool, error) {
	set, err := strconv.ParseBool(r.query.Get(name))
	if err != nil && r.query.Has(name) {
		return false, errkind.Errorf(errkind.ErrInvalid, "%s must be true or false", name)
	}
	return set, nil
}

// mustOwn refuses all but the owner something that spans every project.
func (r request) mustOwn(act string) error {
	if !r.caller.Owner {
		return errkind.Errorf(errkind.ErrForbidden, "only the server's owner can %s, which spans every project", act)
	}
	return nil
}
