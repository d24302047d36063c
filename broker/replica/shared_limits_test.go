package replica_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

// numberedText returns arguments of 30 kB. Held, with the shortened copies for notices, they take about 41 kB.
func numberedText(id int) string {
	return fmt.Sprintf(`{"id":%d,"text":%q}`, id, strings.Repeat("x", 30_000))
}

func TestLongLimitIsExactAcrossReplicas(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	limits := "limits: [{match: '*', rate: 5/h}, {match: notes.get_note, per: project, rate: 3/24h}]"
	fleet := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes, gatewaytest.AllowAll, limits))
	token := fleet.Token("audience", "api").Secret
	call := func(action string) int {
		return fleet.REST(token, "POST /v1/projects/default/calls", `{"tool": "notes.`+action+`"}`).Status
	}
	for range fleet.Replicas {
		fleet.REST(token, "GET /v1/projects/default/connectors/notes", "")
	}
	var ran atomic.Int64
	var calls sync.WaitGroup
	for range 50 {
		calls.Go(func() {
			if call("get_note") == http.StatusOK {
				ran.Add(1)
			}
		})
	}
	calls.Wait()
	notes.Saw(3, "get_note")
	gatewaytest.Equal(t, "the calls that were told that they ran", ran.Load(), 3)
	gatewaytest.Eventually(t, "the wider limit's other two calls", func() bool {
		call("send_note")
		return len(notes.Calls("send_note")) == 2
	})
	call("send_note")
	notes.Saw(2, "send_note")
}

func TestIdenticalCallsAtOnceCountOnce(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	manifest := gatewaytest.NotesManifest(notes, "limits: [{match: notes.send_note, per: project, rate: 3/24h}]")
	f := gatewaytest.StartFleet(t, 2, manifest)
	token := f.Token().Secret
	clients := []*gatewaytest.Client{f.Replicas[0].Connect(token, gatewaytest.Modern), f.Replicas[1].Connect(token, gatewaytest.Modern)}
	for _, args := range []string{`{"id":1}`, `{"id":2}`, `{"id":3}`} {
		results := make([]gatewaytest.Result, 10)
		var calls sync.WaitGroup
		for i := range results {
			calls.Go(func() { results[i] = clients[i%2].Call(gatewaytest.SendNote, args) })
		}
		calls.Wait()
		for _, result := range results {
			gatewaytest.Equal(t, "the request", result.Is("pending_approval").ExecutionID, results[0].ExecutionID)
		}
	}
	clients[0].Call(gatewaytest.SendNote, `{"id":4}`).Is("denied", "rate_limited")
}

func TestReplicasAndTokensShareOneCallersRoomForHeldCalls(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	f := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes), func(s *gateway.Settings) { s.MaxHeld = 130_000 })
	owner := f.Owner()
	clients := []*gatewaytest.Client{f.Connect(owner.Token(), gatewaytest.Modern), f.Connect(owner.Token(), gatewaytest.Legacy)}
	results := make([]gatewaytest.Result, 16)
	call := func(i int) { results[i] = clients[i%2].Call(gatewaytest.SendNote, numberedText(i)) }
	var group sync.WaitGroup
	for i := range 12 {
		group.Go(func() { call(i) })
	}
	group.Wait()
	// Two calls that race for the last room may both be refused, so these take what is left.
	for i := 12; i < len(results); i++ {
		call(i)
	}
	pending := 0
	for _, r := range results {
		if r.Status == "pending_approval" {
			pending++
			continue
		}
		r.Is("denied", "rate_limited").Says("do not fit", "130 kB")
		f.Recorded(r, "denied")
	}
	gatewaytest.Equal(t, "the number of held calls", pending, 3)
}
