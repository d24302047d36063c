package conformance

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

var benchBinary = flag.String("binary", "", "the `file` of another gatehouse for BenchmarkOneCaller to measure, such as an earlier version")

// A loneCaller runs loops against a server whose limits are the default ones, except for the rate.
type loneCaller struct {
	*scene
	b     *testing.B
	redis *testenv.Redis
	raw   *gatewaytest.Raw
	api   string
}

// BenchmarkOneCaller measures what one caller's loops cost the server. `make bench-disk` runs it.
func BenchmarkOneCaller(b *testing.B) {
	for _, store := range []string{"sqlite", "redis"} {
		for _, loop := range []struct {
			name string
			run  func(*loneCaller)
		}{
			{"cancelled", (*loneCaller).holdAndCancel},
			{"blocked", (*loneCaller).makeBlockedCalls},
			{"waits", (*loneCaller).holdBesideWaits},
			{"revoked", (*loneCaller).revokeBesidePendingCalls},
			{"page", (*loneCaller).openPageOfList},
		} {
			b.Run(store+"/"+loop.name, func(b *testing.B) {
				loop.run(newLoneCaller(b, store == "redis"))
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

func newLoneCaller(b *testing.B, onRedis bool) *loneCaller {
	notes := gatewaytest.Notes(b, gatewaytest.Modern)
	g := harness.New(b, notesManifest(notes,
		"    policies: [{match: delete_note, action: block}]", "limits: [{match: '*', rate: 1000000/m}]"))
	g.Binary = *benchBinary
	c := &loneCaller{b: b}
	if onRedis {
		c.redis = testenv.StartRedis(b)
		g.Flags = []string{"--store", c.redis.URL}
		g.Env = append(g.Env, "GATEHOUSE_KEY="+masterKey('b'))
	}
	c.scene = enter(g.Start(), notes)
	c.raw = g.Raw(c.token, gatewaytest.Modern)
	c.api = g.Token("--audience", "api").Secret
	return c
}

// stored returns the bytes of SQLite's files, or of Redis's memory.
func (c *loneCaller) stored() (bytes float64) {
	if c.redis != nil {
		_, rest, _ := strings.Cut(c.redis.Do("INFO", "memory"), "used_memory:")
		bytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
		gatewaytest.Check(c.b, err)
		return bytes
	}
	for _, name := range []string{"gatehouse.db", "gatehouse.db-wal"} {
		info, err := os.Stat(filepath.Join(c.Data, name))
		gatewaytest.Check(c.b, err)
		bytes += float64(info.Size())
	}
	return bytes
}

func (c *loneCaller) hold(id int, value string) gatewaytest.Result {
	return c.raw.Call(sendNote, fmt.Sprintf(`{"id":%d,"value":%s}`, id, value)).Is("pending_approval")
}

func quotedText(bytes int) string { return `"` + strings.Repeat("x", bytes) + `"` }

// millisecondsOfCPU returns what f costs the server, with the work that it leaves for the background.
func (c *loneCaller) millisecondsOfCPU(f func()) float64 {
	c.awaitIdle()
	before := c.CPU()
	f()
	c.awaitIdle()
	return float64(c.CPU()-before) / float64(time.Millisecond)
}

func (c *loneCaller) awaitIdle() {
	for before := time.Duration(0); c.CPU()-before > 10*time.Millisecond; time.Sleep(300 * time.Millisecond) {
		before = c.CPU()
	}
}

func (c *loneCaller) holdAndCancel() {
	text := quotedText(7_000_000)
	for id := 1; id <= 80; id++ {
		held := c.hold(id, text)
		if reply := c.REST(c.api, "POST /v1/approvals/"+held.ExecutionID+"/cancel", ""); reply.Status != http.StatusOK {
			c.b.Fatalf("cancelling: %d %s", reply.Status, reply.Body)
		}
		if id%40 == 0 {
			c.b.ReportMetric(c.stored()/1e6, fmt.Sprint("MB-after-", id))
		}
	}
}

// makeBlockedCalls reports the bytes of the largest records that a caller can make, after its first thousand.
func (c *loneCaller) makeBlockedCalls() {
	const first, measured = 1000, 3000
	var before float64
	for n := range first + measured {
		if n == first {
			before = c.stored()
		}
		c.raw.Call(deleteNote, wordyArguments(n)).Is("denied", "policy_block")
	}
	c.b.ReportMetric((c.stored()-before)/measured, "B/call")
}

func (c *loneCaller) holdBesideWaits() {
	const waits, holds = 2000, 40
	costOfHolds := func(firstID int) float64 {
		return c.millisecondsOfCPU(func() {
			for id := range holds {
				c.hold(firstID+id, "0")
				time.Sleep(50 * time.Millisecond) // Holds that come together would share what they cost.
			}
		}) / holds
	}
	awaited := c.hold(0, "0")
	c.b.ReportMetric(costOfHolds(100), "cpu-ms/hold-alone")

	ctx, hangUp := context.WithCancel(c.b.Context())
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer hangUp()
	for range waits {
		request := c.raw.CallRequest("await_approval", `{"execution_id":"`+awaited.ExecutionID+`"}`).WithContext(ctx)
		waiting.Go(func() {
			reply, err := http.DefaultClient.Do(request)
			if err == nil {
				_, _ = io.Copy(io.Discard, reply.Body)
				_ = reply.Body.Close()
			}
			if ctx.Err() == nil {
				c.b.Errorf("a wait ended before the holds did: %v, %v", reply, err)
			}
		})
	}
	c.b.ReportMetric(costOfHolds(200), "cpu-ms/hold-with-waits")
}

func (c *loneCaller) revokeBesidePendingCalls() {
	const revocations = 5
	text := quotedText(1_000_000)
	for id := range 100 {
		c.hold(id, text)
	}
	var cost float64
	for range revocations {
		token := c.Token()
		cost += c.millisecondsOfCPU(func() { c.Run("tokens", "revoke", token.ID) })
	}
	c.b.ReportMetric(cost/revocations, "cpu-ms/revocation")
}

func (c *loneCaller) openPageOfList() {
	held := c.hold(0, "["+strings.Repeat("0,", 500_000)+"1]")
	page := c.owner.Do(gatewaytest.NewRequest(c.b, http.MethodGet, held.ApprovalURL, ""))
	gatewaytest.Contains(c.b, page.Body, strings.Repeat("0,", 1000)+"1]")
	c.b.ReportMetric(float64(len(page.Body))/1e6, "MB/page")
}
