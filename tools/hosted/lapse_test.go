package hosted

import (
	"context"
	"errors"
	"testing"

	"gatehouse/internal/rawjson"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// A lapsedApp gives one answer to every call, and says afterwards that the account has expired.
type lapsedApp struct {
	App
	answer Answer
}

func (a lapsedApp) Call(context.Context, *tools.Target, *tools.Invocation) (Answer, error) {
	return a.answer, nil
}

func (lapsedApp) Find(context.Context, *tools.Target) (AccountStatus, error) {
	return AccountStatus{ID: "account", Problem: "expired"}, nil
}

func TestALapsedAccountDoesNotHideThatAToolRan(t *testing.T) {
	invoke := func(result string, turnedAway bool) error {
		app := lapsedApp{answer: Answer{Result: rawjson.Fields([]byte(result)), TurnedAway: turnedAway}}
		provider := New(Vendor{Name: "Vendor", Open: func(string, manifest.Hosting) (App, error) { return app, nil }})
		target := &tools.Target{Connector: &manifest.Connector{}, Remote: tools.Remote{ID: "account"}, Changed: func() {}}
		_, err := provider.Invoke(t.Context(), target, &tools.Invocation{Action: &tools.Action{}})
		return err
	}
	if err := invoke(`{"content":[{"type":"text","text":"I mailed ctok_123"}]}`, false); err != nil {
		t.Errorf("a success that quotes a connect link gave %v", err)
	}
	for turnedAway, want := range map[bool]tools.Fate{true: tools.Refused, false: tools.Failed} {
		err := invoke(`{"content":[],"isError":true}`, turnedAway)
		if !errors.Is(err, tools.ErrUnauthorized) || tools.FateOf(err) != want {
			t.Errorf("an error with TurnedAway %v gave %v, of fate %d", turnedAway, err, tools.FateOf(err))
		}
	}
}
