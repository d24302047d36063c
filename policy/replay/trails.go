package replay

import (
	"maps"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/policy"
)

// A client stands for a token, which records do not name. So one caller's tokens that have one name share a trail here.
type client struct{ caller, name string }

func clientOf(e *audit.Entry) client { return client{caller: e.Caller, name: e.Client} }

type stepKey struct {
	policy.Action
	private bool
}

// A run is one call that would have been sent, or may have been.
type run struct {
	client client
	step   stepKey
	at     time.Time
	sure   bool
}

// A step has the last time that a client surely ran an action, and the last time that it may have.
type step struct {
	stepKey
	surely, perhaps time.Time
}

// trails holds one step for each client and action, however many calls there were. Its zero value is ready to use.
type trails struct {
	// byClient has each client's steps, in the order of their first runs.
	byClient map[client][]step
	// waiting has the held calls whose approval is still to come, in the order of their approvals.
	waiting []run
}

// add puts a run on its trail, or keeps it for later if it is after now.
func (t *trails) add(r run, now time.Time) {
	if r.at.After(now) {
		i, _ := slices.BinarySearchFunc(t.waiting, r.at, func(other run, at time.Time) int { return other.at.Compare(at) })
		t.waiting = slices.Insert(t.waiting, i, r)
		return
	}
	if t.byClient == nil {
		t.byClient = map[client][]step{}
	}
	steps := t.byClient[r.client]
	i := slices.IndexFunc(steps, func(s step) bool { return s.stepKey == r.step })
	if i < 0 {
		i = len(steps)
		steps = append(steps, step{stepKey: r.step})
		t.byClient[r.client] = steps
	}
	steps[i].perhaps = r.at
	if r.sure {
		steps[i].surely = r.at
	}
}

// advance adds the runs that have been approved by now.
func (t *trails) advance(now time.Time) {
	for len(t.waiting) > 0 && !t.waiting[0].at.After(now) {
		t.add(t.waiting[0], now)
		t.waiting = t.waiting[1:]
	}
}

// read returns the steps that a client has surely run or, with doubtful, those that it may have run.
func (t *trails) read(c client, now time.Time, doubtful bool) (steps []policy.Step) {
	for _, s := range t.byClient[c] {
		at := s.surely
		if doubtful {
			at = s.perhaps
		}
		if !at.IsZero() {
			steps = append(steps, policy.Step{Action: s.Action, Private: s.private, MinAge: now.Sub(at), MaxAge: now.Sub(at)})
		}
	}
	return steps
}

// clear empties the trail of the client with this name, which is the person's own or an agent's.
// If there are several, it cannot be told which was meant, and so none of their steps is sure any more.
func (t *trails) clear(person, name string) {
	var meant []client
	for c := range t.byClient {
		if c.name == name && (c.caller == person || strings.HasPrefix(c.caller, "agent:")) {
			meant = append(meant, c)
		}
	}
	if len(meant) == 1 {
		delete(t.byClient, meant[0])
		return
	}
	for _, c := range meant {
		for i := range t.byClient[c] {
			t.byClient[c][i].surely = time.Time{}
		}
	}
}

// forget drops the steps that were last run before a time.
func (t *trails) forget(before time.Time) {
	for c, steps := range t.byClient {
		t.byClient[c] = slices.DeleteFunc(steps, func(s step) bool { return s.perhaps.Before(before) })
	}
	maps.DeleteFunc(t.byClient, func(_ client, steps []step) bool { return len(steps) == 0 })
}
