package chaos

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// A deployment is what a batch or a pass is tried on.
type deployment struct {
	front    *harness.Gateway
	replicas []*harness.Gateway
	notes    *gatewaytest.Downstream
	dice     *rand.Rand
	// arrived gets a value, if anyone is waiting, when a write reaches the downstream.
	arrived chan struct{}
}

func eachDeployment(t *testing.T, test func(*testing.T, *deployment)) {
	t.Parallel()
	for _, name := range []string{"sqlite", "replicas"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := &deployment{
				notes:   gatewaytest.Notes(t, gatewaytest.Modern),
				dice:    rand.New(rand.NewPCG(*seed, 16)),
				arrived: make(chan struct{}),
			}
			d.notes.On("send_note", func(e *gatewaytest.Exchange) {
				select {
				case d.arrived <- struct{}{}:
				default:
				}
				time.Sleep(5 * time.Millisecond) // This lets a kill land between the effect and the reply.
				e.Pass()
			})
			manifest := gatewaytest.NotesManifest(d.notes, "    timeout: 3s", "limits: [{match: '*', rate: 60000/m}]")
			if name == "sqlite" {
				d.front = harness.Start(t, manifest)
				d.replicas = []*harness.Gateway{d.front}
			} else {
				fleet := harness.StartFleet(t, testenv.StartRedis(t).URL, 2, manifest)
				d.front = fleet.Gateway
				d.replicas = fleet.Replicas
			}
			test(t, d)
		})
	}
}

// killSoon kills a gateway shortly after the next write has arrived, or after a second if none does. It starts the gateway again.
func (d *deployment) killSoon() {
	select {
	case <-d.arrived:
	case <-time.After(time.Second):
	}
	time.Sleep(upTo(d.dice, 20*time.Millisecond))
	kill(d.replicas[d.dice.IntN(len(d.replicas))])
}

func (d *deployment) sent(t *testing.T) (ids []int) {
	for _, call := range d.notes.Calls("send_note") {
		ids = append(ids, gatewaytest.Decode[map[string]int](t, call.Args)["id"])
	}
	return ids
}

func (d *deployment) statuses(t *testing.T) map[string]string {
	statuses := map[string]string{}
	for _, r := range gatewaytest.Decode[map[string][]gatewaytest.Outcome](t, d.front.API("GET /v1/approvals", ""))["approvals"] {
		statuses[r.ExecutionID] = r.Status
	}
	return statuses
}

// Two tabs approve a batch, less its every seventh request, and a gateway is killed while it runs. The person then approves what is left.
func TestKillsAndTwoTabsDuringABatchRepeatNothing(t *testing.T) {
	eachDeployment(t, func(t *testing.T, d *deployment) {
		person := d.front.Owner()
		client := d.front.Raw(person.Token(), gatewaytest.Modern)
		numbers := map[string]int{}
		var chosen []string
		var link string
		for n := range times(20, 90) {
			held := client.Call(gatewaytest.SendNote, fmt.Sprintf(`{"id":%d}`, n)).Is("pending_approval")
			numbers[held.ExecutionID] = n
			link = held.BatchURL
			if n%7 != 3 {
				chosen = append(chosen, held.ExecutionID)
			}
		}
		page := person.Open(link)
		kills := times(2, 20)
		for round := 0; ; round++ {
			statuses := d.statuses(t)
			left := slices.DeleteFunc(
				slices.Clone(chosen),
				func(id string) bool { return statuses[id] != "pending" && statuses[id] != "running" },
			)
			if len(left) == 0 {
				break
			}
			if round > kills+200 {
				t.Fatalf("the batch does not finish: %v", statuses)
			}
			var tabs sync.WaitGroup
			for range 2 {
				// A tab's form may be lost with the gateway that it reached.
				tabs.Go(func() { _, _ = person.Try(page.Form(gatewaytest.Choice("approve", left...)...)) })
			}
			if round < kills {
				d.killSoon()
			} else {
				time.Sleep(500 * time.Millisecond)
			}
			tabs.Wait()
		}

		sent := d.sent(t)
		if !slices.IsSorted(sent) || len(slices.Compact(slices.Clone(sent))) != len(sent) {
			t.Errorf("with -seed %d, calls were repeated or out of order: %v", *seed, sent)
		}
		ends := map[string]int{}
		for id, status := range d.statuses(t) {
			ends[status]++
			wasSent := slices.Contains(sent, numbers[id])
			switch {
			case !slices.Contains(chosen, id) && (wasSent || status != "pending"):
				t.Errorf("call %d was never ticked, and is %s; sent: %t", numbers[id], status, wasSent)
			case wasSent != (status == "ok") && status != "unknown":
				t.Errorf("call %d is %s; sent: %t", numbers[id], status, wasSent)
			}
		}
		t.Logf("%d calls were sent, and the requests ended as %v", len(sent), ends)
		d.front.VerifyAudit()
	})
}

func TestKillsDoNotStretchAPass(t *testing.T) {
	eachDeployment(t, func(t *testing.T, d *deployment) {
		person := d.front.Owner()
		client := d.front.Raw(person.Token(), gatewaytest.Modern)
		first := client.Call(gatewaytest.SendNote, `{"id":0}`).Is("pending_approval")
		person.Open(first.ApprovalURL).Submit("decision", "approve", "pass", "1h")
		client.Call("await_approval", `{"execution_id":"`+first.ExecutionID+`"}`).Is("ok")
		for _, replica := range d.replicas {
			gatewaytest.Contains(t, replica.API("GET /v1/passes", ""), first.ExecutionID)
		}

		var next atomic.Int64
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				// The loop is bounded well past the pass's calls, and ends once a call is held.
				for range 3000 {
					reply, err := person.Try(client.CallRequest(gatewaytest.SendNote, fmt.Sprintf(`{"id":%d}`, next.Add(1))))
					if err == nil && strings.Contains(reply.Body, "pending_approval") {
						return
					}
					if err != nil || reply.Status != http.StatusOK {
						time.Sleep(20 * time.Millisecond)
					}
				}
				t.Error("the pass never ran out")
			})
		}
		kills := times(2, 6)
		for range kills {
			d.killSoon()
		}
		callers.Wait()
		// A call that was counted and then killed before it left is lost to the pass.
		if underPass := len(d.sent(t)) - 1; underPass > 100 || underPass < 100-4*kills {
			t.Errorf("with -seed %d, %d calls ran under a pass for 100", *seed, underPass)
		}
	})
}
