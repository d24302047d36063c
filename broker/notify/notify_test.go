package notify_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/broker/approval"
	"gatehouse/broker/notify"
	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/egress"
	"gatehouse/internal/seal"
	"gatehouse/internal/store/sqlite"
	"gatehouse/policy/manifest"
)

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

func TestProcessesOnOneStoreDeliverEachNoticeOnce(t *testing.T) {
	const requests = 30
	got := make(chan string, 10*requests)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got <- r.Header.Get("webhook-id") }))
	defer receiver.Close()
	t.Setenv("SECRET", strings.Repeat("abcd", 8))
	m := &manifest.Manifest{Project: "p", Notify: []*manifest.Receiver{
		{Name: "hook", Type: manifest.Webhook, URL: receiver.URL, SecretEnv: "SECRET", Events: []string{manifest.ApprovalRequested}},
	}}
	s := must(sqlite.Open(t.Context(), t.TempDir()))
	key := seal.NewRandom()
	defer s.Close()
	log := must(audit.Open(t.Context(), s, key, zerolog.Nop()))
	defer log.Close()

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	var queues [3]*approval.Queue
	for i := range queues {
		queues[i] = must(
			approval.Open(
				ctx,
				s,
				key,
				approval.Options{MaxPending: requests, Receivers: func(r *approval.Request) []string { return notify.Receivers(m, r) }},
			),
		)
		defer queues[i].Close()
		courier := notify.New(notify.Options{
			Store:     s,
			Key:       key,
			Guard:     egress.New(egress.Options{}),
			Approvals: queues[i],
			Audit:     log,
			Log:       zerolog.Nop(),
			Projects:  func() []*manifest.Manifest { return []*manifest.Manifest{m} },
			BatchLink: func(batch approval.BatchID) string { return string(batch) },
			Link:      func(r *approval.Request) string { return r.ID },
		})
		running.Go(func() { courier.Run(ctx) })
	}
	for i := range requests {
		r := &approval.Request{
			ID:          fmt.Sprint(i),
			Fingerprint: fmt.Sprint(i),
			Project:     "p",
			Status:      callstatus.Pending,
			Created:     time.Now(),
			Expires:     time.Now().Add(time.Hour),
		}
		must(queues[i%len(queues)].Hold(ctx, r, []byte("{}"), false, func() error { return nil }))
	}
	owesAny := func() bool {
		return slices.ContainsFunc(queues[0].Pending(), func(r *approval.Request) bool { return len(r.Owed) > 0 })
	}
	for owesAny() && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	stop()
	running.Wait()

	times := map[string]int{}
	for len(got) > 0 {
		times[<-got]++
	}
	for i := range requests {
		if id := fmt.Sprintf("msg_%d_requested", i); times[id] != 1 {
			t.Errorf("%s was delivered %d times", id, times[id])
		}
	}
}
