package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"

	"gatehouse/internal/egress"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

func TestAMessageThatItsSessionsEndKeptFromLeavingIsForANewSession(t *testing.T) {
	const address = "http://127.0.0.1:1/"
	client := egress.New(egress.Options{}).Client(egress.Scope{Declared: []string{address}})
	notSent := func(ctx context.Context) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, address, nil)
		_, err := client.Do(req) //nolint:bodyclose // The context has ended, so there is no response.
		return err
	}
	for name, c := range map[string]struct {
		fail  func(context.Context) error
		stale bool
	}{
		"before it left":    {notSent, true},
		"after it had left": {func(context.Context) error { return io.ErrUnexpectedEOF }, false},
	} {
		tr := newPipeTransport(&session{life: t.Context()})
		tr.write = func(context.Context, *wire.Message) error {
			tr.end(io.ErrUnexpectedEOF)
			return tools.Broken(tr.life, c.fail(tr.life))
		}
		if err := tr.send(t.Context(), &wire.Message{}); errors.Is(err, errStale) != c.stale {
			t.Errorf("a session that ends %s gives %v", name, err)
		}
	}
}
