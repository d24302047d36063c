package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/fleet"
)

// joinFleet starts the broker's dealings with other replicas.
func (b *Broker) joinFleet() {
	f := b.opts.Fleet
	for _, deafen := range []func(){
		fleet.Listen(f, roundTopic, b.takeRound), fleet.Listen(f, replyTopic, b.takeReply),
		fleet.Listen(f, hangUpTopic, b.takeHangUp), fleet.Listen(f, tallyTopic, b.takeTallies),
	} {
		context.AfterFunc(b.life, deafen)
	}
	b.upkept.Go(b.reconcile)
}

// declare tells other replicas which manifests are about to be in force here.
func (b *Broker) declare(ctx context.Context, next *projects) error {
	if b.opts.Fleet == nil {
		return nil
	}
	hashes := map[string]string{}
	for _, m := range next.manifests {
		hashes[m.Project] = m.Hash
	}
	if err := b.opts.Fleet.Declare(ctx, hashes); err != nil {
		return fmt.Errorf("telling the other replicas of the manifest: %w", err)
	}
	return nil
}

// disagreements says, a sentence each, where another replica runs another manifest than this one.
func (b *Broker) disagreements() (found []string) {
	if b.opts.Fleet == nil {
		return nil
	}
	for _, other := range b.opts.Fleet.Others() {
		for _, m := range b.Projects() {
			if theirs := other.Manifests[m.Project]; other.Manifests != nil && theirs != m.Hash {
				found = append(found, fmt.Sprintf("the project %s has the manifest %.12s here, and %.12s at the replica %.8s on %s",
					m.Project, m.Hash, cmp.Or(theirs, "none"), other.ID, other.Host))
			}
		}
	}
	return found
}

// compareManifests logs what has changed since the disagreements were last these, and returns them as they are now.
func (b *Broker) compareManifests(before []string) []string {
	now := b.disagreements()
	if slices.Equal(before, now) {
		return now
	}
	for _, text := range now {
		b.opts.Log.Warn().Msg("replicas run different manifests: " + text + ": give every replica the same files")
	}
	if now == nil {
		b.opts.Log.Info().Msg("replicas run the same manifests again")
	}
	return now
}

// cancelPending cancels a void request, unless it was held under another manifest
// and the replicas differ: then it may be good at another, and is left until they agree.
func (b *Broker) cancelPending(ctx context.Context, r *approval.Request, why string) error {
	if p := b.project(r.Project); b.opts.Fleet != nil && p != nil && p.Hash != r.Manifest {
		differ, err := b.opts.Fleet.Differ(ctx, r.Project, p.Hash)
		if err != nil {
			return err
		}
		if differ {
			b.spared.Store(true)
			return errkind.Errorf(
				errkind.ErrConflict,
				"Gatehouse's replicas run different manifests just now, and under this one's the request cannot run: %s. "+
					"It is still waiting. Try again shortly.",
				why,
			)
		}
	}
	_, err := b.approvals.Cancel(ctx, r.ID, callstatus.Pending, why)
	return err
}
