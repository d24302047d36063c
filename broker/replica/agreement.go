// Package replica has the broker's dealings with the other replicas that share its store: whether they run the same
// manifests, and handing a call to the one that has it open. It must not know what a call or its result holds.
package replica

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rs/zerolog"

	"gatehouse/internal/fleet"
	"gatehouse/policy/manifest"
)

// An Agreement keeps track of whether the replicas run the same manifests. They differ for a while during a rollout.
type Agreement struct {
	// fleet is nil for a server that is alone, which always agrees with itself.
	fleet *fleet.Fleet
	log   zerolog.Logger

	// logged holds the disagreements as they were last logged.
	logged []string
	// putOff is set once Differ has told someone to wait until the replicas agree.
	putOff atomic.Bool
}

// NewAgreement returns the agreement of a fleet, which is nil where no other replica can share the store.
func NewAgreement(f *fleet.Fleet, log zerolog.Logger) *Agreement {
	return &Agreement{fleet: f, log: log}
}

// Declare tells the other replicas which manifests are about to be in force here.
func (a *Agreement) Declare(ctx context.Context, manifests []*manifest.Manifest) error {
	if a.fleet == nil {
		return nil
	}
	hashes := map[string]string{}
	for _, m := range manifests {
		hashes[m.Project] = m.Hash
	}
	if err := a.fleet.Declare(ctx, hashes); err != nil {
		return fmt.Errorf("telling the other replicas of the manifest: %w", err)
	}
	return nil
}

// Differ asks the store whether some replica runs another manifest for the project than the one with this hash.
func (a *Agreement) Differ(ctx context.Context, project, hash string) (bool, error) {
	if a.fleet == nil {
		return false, nil
	}
	differ, err := a.fleet.Differ(ctx, project, hash)
	if differ {
		a.putOff.Store(true)
	}
	return differ, err
}

// Compare logs how the other replicas' manifests differ from these, if that has changed since the last time.
// It reports whether the replicas now agree, and work that Differ put off can go on. Only one goroutine may call it.
func (a *Agreement) Compare(manifests []*manifest.Manifest) (resume bool) {
	now := a.disagreements(manifests)
	if !slices.Equal(now, a.logged) {
		for _, text := range now {
			a.log.Warn().Msg("replicas run different manifests: " + text + ": give every replica the same files")
		}
		if len(now) == 0 {
			a.log.Info().Msg("replicas run the same manifests again")
		}
		a.logged = now
	}
	if len(now) > 0 {
		return false
	}
	return a.putOff.Swap(false)
}

// disagreements has a sentence for each project that another replica runs with another manifest.
func (a *Agreement) disagreements(manifests []*manifest.Manifest) []string {
	if a.fleet == nil {
		return nil
	}
	var found []string
	for _, other := range a.fleet.Others() {
		if other.Manifests == nil { // It is still starting.
			continue
		}
		for _, m := range manifests {
			theirs := other.Manifests[m.Project]
			if theirs != m.Hash {
				found = append(found, fmt.Sprintf("the project %s has the manifest %.12s here, and %.12s at the replica %.8s on %s",
					m.Project, m.Hash, cmp.Or(theirs, "none"), other.ID, other.Host))
			}
		}
	}
	return found
}
