// Package trail keeps, for each client, the actions that it has run and when. A trail holds no content.
// The package must not know what rules make of a trail, nor who may see or clear one.
//
// Each action on a trail is a record of its own, and all are mirrored in memory. A record also covers the runs of its action
// that follow within a short time, so that a client which repeats an action does not wait for the store each time.
package trail

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"gatehouse/internal/store"
	"gatehouse/policy"
)

const (
	kind = "trail"
	// MaxSteps is how many actions a trail tells apart. Past that, one step stands for all of a connector's further actions.
	MaxSteps = 256
	// A record covers later runs for 1/coverShare of the shortest window, and at most for maxCover. A window can end that much late.
	coverShare = 20
	maxCover   = 15 * time.Minute
	// keptAtLeast lets a window be lengthened to a day with its earlier steps still counting.
	keptAtLeast = 24 * time.Hour
	// lease is how long a replica trusts its memory to say that a step is stored. So it is also how long clearing a trail takes.
	lease = time.Second
	// patience is how long a call waits for the store.
	patience = 10 * time.Second
)

// A Key names one action on one trail.
type Key struct {
	// Trail is the [policy.Caller.TrailID].
	Trail   string `json:"trail"`
	Project string `json:"project"`
	// Home is the connector's first slug, which a rename leaves as it is.
	Home string `json:"home"`
	// Name is the action's, or policy.AnyAction.
	Name string `json:"name"`
}

func (k Key) String() string { return k.Trail + "/" + k.Project + "/" + k.Home + "/" + k.Name }

// A Step is the latest known run of one action.
type Step struct {
	Key
	// Base is the action's name without its collision suffix.
	Base string `json:"base,omitempty"`
	// Private is set if the connector had a credential, or is a local program.
	Private     bool      `json:"private,omitzero"`
	ExecutionID string    `json:"execution_id"`
	At          time.Time `json:"at"`
	// Until is the latest that the action may have run without that being known here.
	Until time.Time `json:"until"`
}

// Trails holds the trails of every client on a server.
type Trails struct {
	records *store.Mirror[Step]
	turns   *store.Turns
	// shared is set where other replicas may write too.
	shared bool
	opened time.Time

	mu      sync.RWMutex
	byTrail map[string]map[Key]*entry
}

// An entry is a stored step, with the latest run that this process has seen it cover.
type entry struct {
	stored *Step

	mu       sync.Mutex
	latest   time.Time
	latestID string
}

// Open loads the trails, and follows changes to them until Close. Shared says whether other replicas use the store.
func Open(ctx context.Context, s store.Store, shared bool) (*Trails, error) {
	records, err := store.NewMirror[Step](ctx, s, kind)
	if err != nil {
		return nil, fmt.Errorf("loading trails: %w", err)
	}
	t := &Trails{records: records, turns: store.NewTurns(), shared: shared, opened: time.Now(), byTrail: map[string]map[Key]*entry{}}
	records.Observe(func(_ string, old, now *Step) { t.follow(cmp.Or(now, old).Key) })
	for _, step := range records.All() {
		t.follow(step.Key)
	}
	return t, nil
}

// Close stops following the store.
func (t *Trails) Close() { t.records.Close() }

// follow makes the index agree with the mirror on one step.
func (t *Trails) follow(key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stored, exists := t.records.Lookup(key.String())
	if !exists {
		delete(t.byTrail[key.Trail], key)
		if len(t.byTrail[key.Trail]) == 0 {
			delete(t.byTrail, key.Trail)
		}
		return
	}
	if t.byTrail[key.Trail] == nil {
		t.byTrail[key.Trail] = map[Key]*entry{}
	}
	t.byTrail[key.Trail][key] = &entry{stored: stored, latest: stored.At, latestID: stored.ExecutionID}
}

// Add puts a run on its trail, and reports whether that took a write. The step's Until is ignored, and the rules
// say how long it is needed. Once Add has returned no error, the step outlasts a crash and every replica finds it.
func (t *Trails) Add(ctx context.Context, step Step, rules *policy.Rules) (stored bool, _ error) {
	// Another replica may have cleared the trail, so an old memory of it is not enough.
	isCurrent := !t.shared || step.At.Sub(t.records.CaughtUp()) < lease
	if isCurrent && t.cover(&step) {
		return false, nil
	}
	return t.store(ctx, step, rules)
}

// cover reports whether a stored step stands for this run too. If the trail is full, it makes the step one for its whole connector.
func (t *Trails) cover(step *Step) bool {
	t.mu.RLock()
	entries := t.byTrail[step.Trail]
	e := entries[step.Key]
	if e == nil && len(entries) >= MaxSteps {
		step.Name = policy.AnyAction
		step.Base = ""
		e = entries[step.Key]
	}
	t.mu.RUnlock()
	if e == nil || !step.At.Before(e.stored.Until) || step.Private && !e.stored.Private {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if step.At.After(e.latest) {
		e.latest = step.At
		e.latestID = step.ExecutionID
	}
	return true
}

// store is Add for a run that memory alone does not cover.
func (t *Trails) store(ctx context.Context, step Step, rules *policy.Rules) (stored bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	release, err := t.turns.Take(ctx, step.Trail)
	if err != nil {
		return false, fmt.Errorf("waiting to store a trail: %w", err)
	}
	defer release()
	if err := t.records.CatchUp(ctx); err != nil {
		return false, err
	}
	if t.cover(&step) {
		return false, nil
	}

	shortest, longest := rules.Windows()
	// This starts from now, since the step must also cover the calls that have been waiting for their turn.
	step.Until = time.Now().Add(min(shortest/coverShare, maxCover))
	_, err = t.records.Update(ctx, step.String(), func(row *store.Row[Step]) error {
		earlier := row.Value
		row.Value = step
		row.Value.Private = step.Private || earlier.Private
		row.Value.Until = later(step.Until, earlier.Until) // Another replica may be relying on that.
		row.Expires = row.Value.Until.Add(max(longest, keptAtLeast))
		return nil
	})
	return err == nil, err
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Read returns a trail, newest first, with all that any replica has added so far.
func (t *Trails) Read(ctx context.Context, trailID string) ([]Step, error) {
	if err := t.CatchUp(ctx); err != nil {
		return nil, err
	}
	return t.Known(trailID), nil
}

// CatchUp makes Known show all that any replica has added so far, to any trail.
func (t *Trails) CatchUp(ctx context.Context) error {
	if !t.shared {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := t.records.CatchUp(ctx); err != nil {
		return fmt.Errorf("reading a trail: %w", err)
	}
	return nil
}

// Known is Read without I/O. It may lack what another replica has just added.
func (t *Trails) Known(trailID string) []Step {
	t.mu.RLock()
	defer t.mu.RUnlock()
	steps := make([]Step, 0, len(t.byTrail[trailID]))
	for _, e := range t.byTrail[trailID] {
		steps = append(steps, t.stepOf(e))
	}
	slices.SortFunc(steps, func(a, b Step) int { return cmp.Or(b.At.Compare(a.At), strings.Compare(a.Name, b.Name)) })
	return steps
}

func (t *Trails) stepOf(e *entry) Step {
	e.mu.Lock()
	defer e.mu.Unlock()
	step := *e.stored
	step.At = e.latest
	step.ExecutionID = e.latestID
	if !t.shared && step.Until.After(t.opened) { // This process has seen every run since it started.
		step.Until = later(step.At, t.opened)
	}
	return step
}

// Clear empties a trail. Once it has returned, every replica stores the client's next calls afresh.
func (t *Trails) Clear(ctx context.Context, trailID string) error {
	steps, err := t.Read(ctx, trailID)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if err := t.records.Delete(ctx, step.String()); err != nil {
			return fmt.Errorf("clearing a trail: %w", err)
		}
	}
	if t.shared {
		time.Sleep(lease)
	}
	return nil
}
