package project

import (
	"cmp"
	"context"
	"errors"
	"time"

	"gatehouse/tools"
	"gatehouse/tools/catalogue"
)

// This file finds the action that a call names. It waits for a catalogue only where the one at hand cannot be trusted.

const (
	// firstFetchWait is how long a call waits for a catalogue that has never been fetched.
	firstFetchWait = 30 * time.Second
	// A name that the catalogue lacks may be new. So the call waits recheckWait
	// for another fetch, unless there has been one within recheckAge.
	recheckWait, recheckAge = 2 * time.Second, 2 * time.Second
	// refreshSlack is how late the regular fetch may be before a catalogue counts as outdated.
	refreshSlack = time.Minute
	// refreshPatience is how long after the fetch of an outdated catalogue began calls still wait for it.
	refreshPatience = 10 * time.Second
)

// ErrUnknownAction means that the connector has no action of that name.
var ErrUnknownAction = errors.New("there is no such action")

// A ReconnectError means that the connector does not accept the account's credential. Its text says why.
type ReconnectError string

func (e ReconnectError) Error() string { return string(e) }

// A Lookup is one call's search for its action.
type Lookup struct {
	Name Name
	// Began is when the call arrived.
	Began time.Time
	// Timeout is the call's, and bounds any wait.
	Timeout time.Duration
}

// RefreshConnector waits for a new import of the connector's spec, if the last one is outdated or lacks the action.
// It reports whether the connector has been replaced, and must be found again. One with no spec never is.
func (p *Pool) RefreshConnector(ctx context.Context, c *Connector, lookup Lookup) (replaced bool) {
	if c.spec == nil {
		return false
	}
	set := c.spec.Actions(c)
	switch {
	case set.Find(lookup.Name) == nil:
		lookup.awaitFetch(ctx, c.spec, set)
	case p.outdated(c.spec, lookup), c.spec.entry.State().Catalogue != c.imported:
		p.awaitRefresh(ctx, c.spec, lookup)
	default:
		return false
	}
	return p.projects.latest(c) != c
}

// Check says why no account could call the named action, or returns nil if some account may be able to.
// The error is ErrUnknownAction, or else says why the connector is unavailable.
func (c *Connector) Check(name Name) error {
	switch {
	case c.Kind == Unavailable:
		return errors.New(c.Problem)
	case c.spec == nil:
		return nil
	case c.imported == nil:
		return errors.New(c.whyNotImported())
	case c.Address == "":
		return errors.New(c.WhyNoAddress())
	case c.spec.Actions(c).Find(name) == nil:
		return ErrUnknownAction
	}
	return nil
}

// FindAction looks an action up on an account's connection to a connector that has passed Check.
// The error is ErrUnknownAction or a ReconnectError, or else says why the connector is unavailable.
func (p *Pool) FindAction(ctx context.Context, c *Connector, conn *Connection, lookup Lookup) (*Action, error) {
	set := conn.Actions(c)
	if set != nil && c.spec == nil && p.outdated(conn, lookup) {
		p.awaitRefresh(ctx, conn, lookup)
		set = conn.Actions(c)
	}
	if a := set.Find(lookup.Name); a != nil {
		return a, nil
	}

	lookup.awaitFetch(ctx, conn, set)
	set = conn.Actions(c)
	if set == nil {
		return nil, whyNoCatalogue(conn.entry.State())
	}
	if a := set.Find(lookup.Name); a != nil {
		return a, nil
	}
	return nil, ErrUnknownAction
}

func whyNoCatalogue(state *catalogue.State) error {
	switch {
	case state.Unauthorized:
		return ReconnectError(cmp.Or(state.Err, tools.ErrUnauthorized).Error())
	case state.Err != nil:
		return state.Err
	}
	return errors.New("it has not answered the request for its list of actions")
}

// outdated reports whether a catalogue was stored before this start, or has been left alone
// while its account was unused. An action's risk may have risen since, so the call waits for a fetch.
func (p *Pool) outdated(conn *Connection, lookup Lookup) bool {
	return lookup.Began.Sub(conn.entry.State().Tried) > p.refreshEvery+refreshSlack
}

// awaitRefresh waits for an outdated catalogue to be fetched. If that fails or takes long, the call uses the last one.
func (p *Pool) awaitRefresh(ctx context.Context, conn *Connection, lookup Lookup) {
	fetch, began := conn.entry.Freshen(p.refreshEvery)
	await(ctx, fetch, min(refreshPatience-time.Since(began), lookup.Timeout))
}

// awaitFetch waits for a fetch that may bring a missing action. Known is the connection's set so far, or nil.
func (l Lookup) awaitFetch(ctx context.Context, conn *Connection, known *ActionSet) {
	maxAge := recheckAge
	patience := recheckWait
	if known == nil {
		maxAge = 0
		patience = firstFetchWait
	}
	fetch, _ := conn.entry.Freshen(maxAge)
	await(ctx, fetch, min(patience, l.Timeout))
}
