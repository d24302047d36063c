package broker

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"sync"

	"gatehouse/broker/approval"
	"gatehouse/broker/project"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
	"gatehouse/tools"
)

// A voidFinder cancels the pending requests that could no longer run as they were shown, soon after each change,
// and ends the passes that no longer hold. Nothing here lets a call run: an approval always checks it again in full.
//
// To check a request again means reading its arguments from the store. So each request has a basis, which is a digest of
// all else that its verdict rests on, and only a request whose basis has changed is read.
type voidFinder struct {
	broker  *Broker
	changed chan struct{}

	// mu is held for a whole search.
	mu sync.Mutex
	// goodOn holds, by id, the basis on which a request was last found good, where that is not the one it was held on.
	goodOn map[string]string
}

func newVoidFinder(b *Broker) *voidFinder {
	f := &voidFinder{broker: b, changed: make(chan struct{}, 1)}
	b.Projects.OnChange(func() {
		select {
		case f.changed <- struct{}{}:
		default:
		}
	})
	return f
}

// run searches after each change, until the broker closes.
func (f *voidFinder) run() {
	for {
		select {
		case <-f.broker.life.Done():
			return
		case <-f.changed:
			f.search()
		}
	}
}

// A route is all that a request's basis is found from. Many requests share one.
type route struct{ user, agent, token, project, action, account, address string }

func routeOf(r *approval.Request) route {
	return route{
		user:    r.Caller.User,
		agent:   r.Caller.Agent,
		token:   r.Caller.TokenID,
		project: r.Project,
		action:  r.Action,
		account: r.Account.ConnectionID,
		address: r.Target,
	}
}

// A routeState is where a route leads now.
type routeState struct {
	// basis is "" where the route leads nowhere.
	basis string
	// unavailable means that nothing can be told until the connector is back.
	unavailable bool
}

// search cancels the void requests. It has only one call in memory at a time.
func (f *voidFinder) search() {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.broker
	goodOn := map[string]string{}
	routes := map[route]routeState{}
	for _, r := range b.Inbox.Queue.Pending() {
		if b.Projects.Named(r.Project) == nil || b.life.Err() != nil {
			continue
		}
		state, known := routes[routeOf(r)]
		if !known {
			state = f.follow(r)
			routes[routeOf(r)] = state
		}
		basis := cmp.Or(f.goodOn[r.ID], r.Basis)
		unchanged := state.basis != "" && state.basis == basis
		if !unchanged && !state.unavailable {
			if good := f.cancelIfVoid(r); good {
				basis = state.basis
			}
		}
		if basis != r.Basis {
			goodOn[r.ID] = basis
		}
	}
	f.goodOn = goodOn
	for _, p := range b.Inbox.Passes.All() {
		b.endIfVoid(p)
	}
}

// follow resolves a request's call without its arguments. It reads nothing from the store.
func (f *voidFinder) follow(r *approval.Request) routeState {
	c := f.broker.newHeldCall(r)
	caller, active := f.broker.Current(c.caller)
	if !active {
		return routeState{}
	}
	c.caller = caller
	refusal := c.resolve(project.WithoutWaiting(f.broker.life))
	if refusal != nil {
		return routeState{unavailable: refusal.Reason == ReasonUnavailable && c.connector.FullAddress == r.Target}
	}
	return routeState{basis: c.basis()}
}

// cancelIfVoid checks a pending request again, and reports whether it was found good.
func (f *voidFinder) cancelIfVoid(r *approval.Request) (good bool) {
	b := f.broker
	// There is no need to wait for a catalogue, since its arrival is a change that starts another search.
	_, err := b.Recheck(project.WithoutWaiting(b.life), r)
	void, isVoid := errors.AsType[VoidError](err)
	if !isVoid {
		return err == nil
	}
	err = b.cancelVoid(b.life, r, void)
	if err != nil && !errors.Is(err, approval.ErrMoved) && !errors.Is(err, errkind.ErrConflict) {
		b.Log.Error().Err(err).Str("execution_id", r.ID).Msg("could not cancel a request")
	}
	return false
}

// basis returns a digest of all that the verdict on a resolved call rests on, other than
// its arguments. It is "" if the action's catalogue has changed since the call was resolved.
func (c *call) basis() string {
	set := c.connection.Actions(c.connector)
	action := set.Find(c.name)
	if action == nil || action.Current != c.action.Current {
		return ""
	}
	usual, _ := action.Rules.Usual(c.caller)
	usual = action.HoldIfChanged(usual)
	demands, _ := approval.Demands(usual)
	parts := []any{
		c.session(), c.account.ID, c.account.Revision, c.connector.DeliveryDigest, action.FullName, action.Risk, usual.Verdict, demands,
	}
	if action.Current != nil {
		parts = append(parts, action.Current.Digest)
	}
	// Where the arguments count, any rule may. A request that is made from them may also be a call to any other action.
	_, makesRequests := c.connector.Provider().(tools.Checker)
	if makesRequests || action.Rules.Conditional() || action.Rules.Remembers() || len(action.ArgumentGuards) > 0 {
		parts = append(parts, c.project.Hash, c.caller, c.caller.EmailSince.Unix(), c.caller.NeedsConfirmation)
	}
	if makesRequests {
		parts = append(parts, set.Catalogue.Digest, set.Waiting)
	}
	sum := sha256.Sum256(rawjson.Marshal(parts))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}
