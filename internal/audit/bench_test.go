package audit_test

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/audittest"
	"gatehouse/internal/audit/query"
)

// calls records and finishes n calls, from several callers at once.
func calls(b *testing.B, l *audittest.Log, n, callers int, durable bool) {
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			c := call("", "")
			for range (n + i) / callers {
				c.ExecutionID = audit.NewID()
				if err := l.Record(c, durable); err != nil {
					b.Error(err)
					return
				}
				l.Finish(audit.Outcome{ExecutionID: c.ExecutionID, Project: c.Project, Status: "ok", Duration: 3 * time.Millisecond})
			}
		})
	}
	wg.Wait()
}

func BenchmarkCall(b *testing.B) {
	for _, durable := range []bool{false, true} {
		for _, callers := range []int{1, 32} {
			b.Run(fmt.Sprintf("durable=%v/callers=%d", durable, callers), func(b *testing.B) {
				s := audittest.NewStore(b)
				l := s.OpenWithHead(audit.Options{Folder: s.Dir})
				b.ReportAllocs()
				b.ResetTimer()
				calls(b, l, b.N, callers, durable)
				b.ReportMetric(float64(b.N)/float64(s.Appends.Load()), "calls/commit")
			})
		}
	}
}

func BenchmarkRead(b *testing.B) {
	const n = 200_000
	l := audittest.NewStore(b).Open()
	calls(b, l, n, 2, false)
	for name, read := range map[string]func() error{
		"jsonl": func() error { return query.WriteJSONL(io.Discard, l.Reader.Export(b.Context(), query.Filter{})) },
		"csv":   func() error { return query.WriteCSV(io.Discard, l.Reader.Export(b.Context(), query.Filter{})) },
		"search": func() error {
			return query.WriteJSONL(io.Discard, l.Reader.Export(b.Context(), query.Filter{Caller: "agent:none"}))
		},
		"index": func() error {
			return errors.Join(query.TrimIndex(b.Context(), l.Storage(), l.Head().Chain, n*2), query.UpdateIndex(b.Context(), l.Log, true))
		},
		"verify": func() error { l.Verified(); return nil },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, read())
			}
			b.ReportMetric(n*float64(b.N)/b.Elapsed().Seconds(), "calls/s")
		})
	}
}
