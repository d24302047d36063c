package audit

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// calls records and finishes n calls, from several callers at once.
func calls(b *testing.B, l *Log, n, callers int, durable bool) {
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			c := call("", "")
			for range (n + i) / callers {
				c.ExecutionID = NewID()
				if err := l.Record(c, durable); err != nil {
					b.Error(err)
					return
				}
				l.Finish(Outcome{ExecutionID: c.ExecutionID, Project: c.Project, Status: "ok", Duration: 3 * time.Millisecond})
			}
		})
	}
	wg.Wait()
}

func BenchmarkCall(b *testing.B) {
	for _, durable := range []bool{false, true} {
		for _, callers := range []int{1, 32} {
			b.Run(fmt.Sprintf("durable=%v/callers=%d", durable, callers), func(b *testing.B) {
				r := newRig(b)
				l := r.start(Options{Folder: r.dir})
				b.ReportAllocs()
				b.ResetTimer()
				calls(b, l, b.N, callers, durable)
				b.ReportMetric(float64(b.N)/float64(r.appends.Load()), "calls/commit")
			})
		}
	}
}

func BenchmarkArguments(b *testing.B) {
	for name, raw := range map[string]string{
		"small":        string(call("", "").Arguments),
		"100KB string": `{"text":"` + strings.Repeat("x", 100_000) + `"}`,
		"100KB nested": `{"rows":[` + strings.Repeat(`{"id":12345,"title":"a \"row\""},`, 3000) + `0]}`,
		"8MB string":   `{"text":"` + strings.Repeat("x", 8<<20) + `"}`,
	} {
		b.Run(name, func(b *testing.B) {
			s := newScratch(newRig(b).key)
			c := &Call{Arguments: jsontext.Value(raw)}
			b.ReportAllocs()
			for b.Loop() {
				s.entryOf(c)
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	const n = 200_000
	l := newRig(b).open()
	calls(b, l, n, 2, false)
	for name, read := range map[string]func() error{
		"jsonl":  func() error { return WriteJSONL(io.Discard, l.Export(b.Context(), Filter{})) },
		"csv":    func() error { return WriteCSV(io.Discard, l.Export(b.Context(), Filter{})) },
		"search": func() error { return WriteJSONL(io.Discard, l.Export(b.Context(), Filter{Caller: "agent:none"})) },
		"index": func() error {
			return errors.Join(l.dropSegments(b.Context(), l.chain.id, n*2), l.index(b.Context(), true))
		},
		"verify": func() error { verified(b, l); return nil },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, read())
			}
			b.ReportMetric(n*float64(b.N)/b.Elapsed().Seconds(), "calls/s")
		})
	}
}
