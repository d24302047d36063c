package conformance

import (
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// A refreshScene is replicas, or one server, in front of a connector that the owner has signed in at.
type refreshScene struct {
	gateways []*harness.Gateway
	issuer   *gatewaytest.Issuer
	token    string
}

// newRefreshScene gives calls less time than a dead process's lease would take to run out.
func newRefreshScene(t *testing.T, onRedis bool) *refreshScene {
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	s := &refreshScene{issuer: gatewaytest.NewIssuer(t).Protect(notes)}
	manifest := notesManifest(notes, "    timeout: 20s")
	var front *harness.Gateway
	if onRedis {
		fleet := harness.StartFleet(t, testenv.StartRedis(t).URL, 2, manifest)
		front = fleet.Gateway
		s.gateways = fleet.Replicas
	} else {
		front = harness.Start(t, manifest)
		s.gateways = []*harness.Gateway{front}
	}
	front.Owner().Login(front.URL + "/connect/default/notes")
	s.token = front.Token().Secret
	for _, g := range s.gateways {
		gatewaytest.Eventually(t, "a first call", func() bool { return s.read(g).Status == "ok" })
	}
	return s
}

func (s *refreshScene) read(g *harness.Gateway) gatewaytest.Result {
	return g.Raw(s.token, gatewaytest.Modern).Call(getNote, `{}`)
}

func TestKillDuringARefreshDoesNotHoldUpTheNextCall(t *testing.T) {
	t.Parallel()
	for name, onRedis := range map[string]bool{"SQLite": false, "Redis": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newRefreshScene(t, onRedis)
			victim := s.gateways[0]
			var kill sync.Once
			s.issuer.Set(gatewaytest.Quirks{Refuse: func(url.Values) (status int, body string) {
				kill.Do(func() {
					victim.Kill()
					status = http.StatusBadGateway // The refresh token stays unspent.
				})
				return status, ""
			}})
			s.issuer.Expire()
			_, err := victim.Owner().Try(victim.Raw(s.token, gatewaytest.Modern).CallRequest(getNote, `{}`))
			equal(t, "the call's being cut off", err != nil, true)
			s.issuer.Set(gatewaytest.Quirks{}) // This waits for the kill to finish.
			if !onRedis {
				victim.Start()
			}
			s.read(lastOf(s.gateways)).Is("ok")
		})
	}
}

func TestKillDuringAPostDoesNotHoldUpTheNotice(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	hook := gatewaytest.NewReceiver(t)
	s := enter(notifying(t, notes, nil, signed("webhook", hook, "")).Start(), notes)
	posted := make(chan time.Time, 1)
	killed := make(chan struct{})
	hook.Refuse(func(gatewaytest.Post, http.ResponseWriter) bool {
		posted <- time.Now()
		<-killed
		return true
	})
	held := hold(s.client, `{}`)
	began := <-posted
	s.Kill()
	close(killed)
	hook.Refuse(nil)
	s.Start()
	hook.Takes(held.ExecutionID)
	// A post may take 15 seconds, and the dead process's turn must not last as if it were still under way.
	if waited := time.Since(began); waited > 19*time.Second {
		t.Errorf("the notice came after %s", waited)
	}
}

func TestAnApprovedCallIsNotSaidToBeRunningAfterItsOnlyServerWasKilled(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    timeout: 5m")
	s.notes.On("send_note", hang)
	held := hold(s.client, `{}`)
	s.owner.Approve(held.ApprovalURL)
	gatewaytest.Eventually(t, "the call to arrive", func() bool { return len(s.notes.Calls("send_note")) > 0 })
	s.Kill()
	s.Start()
	reply := s.REST(s.Token("--audience", "api").Secret, "GET /v1/approvals/"+held.ExecutionID, "")
	equal(t, "the status", gatewaytest.Decode[map[string]any](t, reply.Body)["status"], "unknown")
	s.notes.Saw(1, "send_note")
}
