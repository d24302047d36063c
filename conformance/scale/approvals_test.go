package scale

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gatehouse/broker/pass"
	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// BenchmarkApprovals times the pages for 100 requests, a batch's run, and calls under a pass in turn with allowed writes.
func BenchmarkApprovals(b *testing.B) {
	notes := gatewaytest.Notes(b, gatewaytest.Modern)
	g := harness.Start(b, gatewaytest.NotesManifest(notes,
		"    policies: [{match: send_note, conditions: [{arg: to, match: allowed}], action: always_run}]",
		"limits: [{match: '*', rate: 1000000/s}]"))
	person := g.Owner()
	person.Open(g.URL + "/approvals") // This signs in.

	for _, size := range []int{100, 3900} {
		b.Run(fmt.Sprintf("100 requests of %d B", size), func(b *testing.B) {
			client := g.Raw(g.Token().Secret, gatewaytest.Modern)
			var ids []string
			var held gatewaytest.Result
			for i := range 100 {
				text := fmt.Sprint(i, strings.Repeat(` Your order <has> shipped.\n`, size/28))
				held = client.Call(gatewaytest.SendNote, fmt.Sprintf(`{"id":%d,"to":"c%[1]d@example.com","text":"%s"}`, i, text))
				ids = append(ids, held.ExecutionID)
			}
			for name, link := range map[string]string{"batch": held.BatchURL, "inbox": g.URL + "/approvals", "request": held.ApprovalURL} {
				var times []time.Duration
				for range 31 {
					req := gatewaytest.NewRequest(b, "GET", link, "")
					times = append(times, timed(func() { gatewaytest.Contains(b, person.Do(req).Body, ids[99]) }))
				}
				b.ReportMetric(median(times), "ms/"+name)
			}
			approve := person.Open(held.BatchURL).Form(gatewaytest.Choice("approve", ids...)...)
			b.ReportMetric(median([]time.Duration{timed(func() {
				person.Do(approve)
				client.Call("await_approval", `{"execution_ids":["`+strings.Join(ids, `","`)+`"]}`).Is("ok")
			})}), "ms/run")
		})
	}

	b.Run("pass", func(b *testing.B) {
		client := g.Raw(g.Token().Secret, gatewaytest.Modern)
		times := map[string][]time.Duration{}
		for round := range 10 {
			held := client.Call(gatewaytest.SendNote, fmt.Sprintf(`{"id":%d,"to":"covered"}`, -1-round)).Is("pending_approval")
			person.Open(held.ApprovalURL).Submit("decision", "approve", "pass", "1h", "fix", "1")
			for i := range pass.MaxCalls {
				for _, to := range []string{"covered", "allowed"} {
					args := fmt.Sprintf(`{"id":%d,"to":%q}`, i, to)
					times[to] = append(times[to], timed(func() { client.Call(gatewaytest.SendNote, args).Is("ok") }))
				}
			}
		}
		b.ReportMetric(median(times["allowed"]), "ms/allowed")
		b.ReportMetric(median(times["covered"]), "ms/under-pass")
	})
}
