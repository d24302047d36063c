package mcp

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/wire"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// An askingServer is a server that waits for an answer to one question, and says how that ended.
type askingServer chan error

func (l askingServer) roundTrip(ctx context.Context, x *exchange) (*wire.Message, error) {
	_, err := x.peer.Ask(ctx, "elicitation/create", nil)
	l <- context.Cause(ctx)
	return nil, err
}

func (askingServer) send(context.Context, *wire.Message) error { return nil }
func (askingServer) close()                                    {}

func TestACallWhoseClientNeverAnswersEndsAtItsTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(Options{})
		ended := make(askingServer, 1)
		defer p.Close()
		s := newSession(p, &tools.Target{Connector: &manifest.Connector{}, Life: t.Context()}, sessionKey{})
		s.transport = ended
		round, done := context.WithTimeout(t.Context(), time.Minute)
		result, err := p.park(round, s, &exchange{peer: &tools.Peer{}}, tools.Holder{})
		done()
		if err != nil || result.Text("resultType") != wire.InputRequired {
			t.Fatalf("the first round gave %s, %v", result.JSON(), err)
		}
		began := time.Now()
		if why := <-ended; !errors.Is(why, context.DeadlineExceeded) || time.Since(began) != time.Minute {
			t.Errorf("the call ended after %v: %v", time.Since(began), why)
		}
	})
}
