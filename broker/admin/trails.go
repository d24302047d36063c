package admin

import (
	"context"
	"time"

	"gatehouse/broker"
	"gatehouse/broker/project"
	"gatehouse/broker/trail"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// Trails shows and clears clients' trails. Whoever calls it must have checked that the token is one that the person manages.
type Trails struct {
	projects *project.Set
	trails   *trail.Trails
	audit    *audit.Log
}

// A Ran is one action on a trail.
type Ran struct {
	Action string
	At     time.Time
}

// Reader returns a function that gives any trail, newest first. It asks the store once, however many trails are then read.
func (t *Trails) Reader(ctx context.Context) (read func(trailID string) []Ran, _ error) {
	return t.known, t.trails.CatchUp(ctx)
}

func (t *Trails) known(trailID string) (ran []Ran) {
	for _, step := range t.trails.Known(trailID) {
		if p := t.projects.Named(step.Project); p != nil {
			ran = append(ran, Ran{Action: broker.ActionOfStep(p, step).String(), At: step.At})
		}
	}
	return ran
}

// A Client is the token whose trail is cleared, as the audit log names it.
type Client struct{ TokenID, TrailID, Name, Project string }

// Clear records that a person empties a client's trail, and then does so. No token can, since it would be shedding its own past.
func (t *Trails) Clear(ctx context.Context, person *policy.Caller, client Client) error {
	if person.TokenID != "" || person.NeedsConfirmation {
		return errkind.Errorf(errkind.ErrForbidden, "only a person who can approve calls in a browser can clear a trail")
	}
	detail := map[string]string{"token": client.TokenID}
	event := audit.Event{Kind: "trail_cleared", Project: client.Project, Actor: person.Name(), Client: client.Name, Detail: detail}
	if err := t.audit.EventAhead(ctx, event); err != nil {
		return err
	}
	return t.trails.Clear(context.WithoutCancel(ctx), client.TrailID)
}
