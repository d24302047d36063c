//go:build unix

package mcp

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// shellServer answers each call with its process id, except that it exits at "die".
// It stays for $LINGER seconds after its input ends.
const shellServer = `
while read -r line; do
  id=${line#*'"id":'}; id=${id%%[,\}]*}
  case $line in
    *notifications/*) continue;;
    *'"die"'*) exit 3;;
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"resources":{"subscribe":true}}}';;
    *tools/call*) result='{"content":[{"type":"text","text":"'$$'"}]}';;
    *) result='{}';;
  esac
  echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'
done
sleep $LINGER`

// A processRig is a provider with connectors that run shellServer.
type processRig struct {
	*Provider
	t      *testing.T
	dir    string
	linger string
	shared bool
}

func newProcessRig(t *testing.T, all, caller int) *processRig {
	t.Parallel()
	r := &processRig{Provider: New(Options{MaxProcesses: all, MaxCallerProcesses: caller}), t: t, dir: t.TempDir(), linger: "0"}
	t.Cleanup(r.Close)
	return r
}

func (r *processRig) target(slug string, account int) *tools.Target {
	c := &manifest.Connector{
		Slug: slug, Transport: "stdio", Command: "sh", Args: []string{"-c", shellServer},
		Env: map[string]string{"LINGER": r.linger}, Shared: r.shared,
	}
	return &tools.Target{
		Key: fmt.Sprint(slug, account), Life: r.t.Context(), Connector: c, Dir: r.dir,
		Credential: tools.FixedCredential{}, MaxResult: 1 << 20, Changed: func() {},
	}
}

func (r *processRig) invocation(who, tool string) *tools.Invocation {
	call := &tools.Invocation{
		Method: wire.CallTool, Args: []byte("{}"), Caller: tools.Holder{"", who},
		Action: &tools.Action{Source: tool, Definition: []byte(`{"name":"x","inputSchema":{"type":"object"}}`)},
	}
	if !r.shared {
		call.Session = who
	}
	return call
}

// pid calls as someone, and returns the id of the process that answered.
func (r *processRig) pid(who string, t *tools.Target) int {
	r.t.Helper()
	result, err := r.Invoke(r.t.Context(), t, r.invocation(who, "pid"))
	if err != nil {
		r.t.Errorf("%s at %s: %v", who, t.Key, err)
		return 0
	}
	pid, _ := strconv.Atoi(rawjson.Fields(rawjson.Elements(result.Get("content"))[0]).Text("text"))
	return pid
}

// occupy leaves a call in flight, until the returned function is called. It returns the process's id too.
func (r *processRig) occupy(who string, t *tools.Target) (pid int, end func()) {
	pid = r.pid(who, t)
	d := sessionRequest{key: sessionKey{owner: who}, holder: tools.Holder{"", who}}
	s, err := r.acquire(r.t.Context(), t, d)
	if err != nil {
		r.t.Fatal(err)
	}
	return pid, func() { r.release(s, false) }
}

// refusal makes a call that gives up at once, and returns why there was no room for it.
func (r *processRig) refusal(who string, t *tools.Target) *tools.NoRoomError {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := r.Invoke(ctx, t, r.invocation(who, "pid"))
	full, ok := errors.AsType[*tools.NoRoomError](err)
	if !ok || tools.FateOf(err) != tools.Refused {
		r.t.Fatalf("%s at %s got %v, want a refusal for lack of room", who, t.Key, err)
	}
	return full
}

func alive(pids ...int) (n int) {
	for _, pid := range pids {
		if pid != 0 && syscall.Kill(pid, 0) == nil {
			n++
		}
	}
	return n
}

func TestLimitsOnProcesses(t *testing.T) {
	for _, c := range []struct {
		opts            Options
		calls, listings limits
	}{
		{Options{}, limits{12, 48, 192}, limits{4, 16, 64}},
		{Options{MaxProcesses: 16}, limits{3, 3, 12}, limits{1, 1, 4}},
		{Options{MaxProcesses: 2, MaxCallerProcesses: 100}, limits{1, 1, 1}, limits{1, 1, 1}},
		{Options{MaxCallerProcesses: 128}, limits{24, 96, 192}, limits{8, 32, 64}},
	} {
		calls, listings := processLimits(c.opts)
		if calls != c.calls || listings != c.listings {
			t.Errorf("%d in all, %d each: calls get %v and listings %v", c.opts.MaxProcesses, c.opts.MaxCallerProcesses, calls, listings)
		}
	}
}

func TestSeventyAccountsGetTwelveProcessesAndTwentyServersGetTheirs(t *testing.T) {
	r := newProcessRig(t, 0, 0)
	var servers, accounts []int
	for n := range 20 {
		servers = append(servers, r.pid("ann", r.target(fmt.Sprint("server", n, "-"), 0)))
	}
	for n := range 70 {
		accounts = append(accounts, r.pid("ann", r.target("db", n)))
	}
	if alive(servers...) != 20 || alive(accounts[58:]...) != 12 || alive(accounts...) != 12 {
		t.Errorf("%d of 20 servers and %d of 70 accounts have a process", alive(servers...), alive(accounts...))
	}
	if r.Processes() != 32 || r.ProcessesEvicted() != 58 {
		t.Errorf("it counts %d processes and %d evictions", r.Processes(), r.ProcessesEvicted())
	}
}

func TestACallersLeastRecentlyUsedIdleProcessExitsBeforeTheNextStarts(t *testing.T) {
	r := newProcessRig(t, 0, 4)
	r.linger = "0.3"
	busy, end := r.occupy("ann", r.target("a", 0))
	defer end()
	recent := r.pid("ann", r.target("b", 0))
	oldest := r.pid("ann", r.target("c", 0))
	r.pid("ann", r.target("b", 0))
	r.pid("ann", r.target("d", 0))
	if alive(oldest) != 0 || alive(busy, recent) != 2 {
		t.Errorf("alive: the oldest idle %d, the busy %d, the recent %d", alive(oldest), alive(busy), alive(recent))
	}
}

func TestACallWaitsForRoomAndIsRefusedWithoutIt(t *testing.T) {
	r := newProcessRig(t, 2, 2)
	busy, end := r.occupy("ann", r.target("a", 0))
	if full := r.refusal("ann", r.target("a", 1)); !full.Own {
		t.Errorf("ann is told %q", full)
	}
	if full := r.refusal("bob", r.target("a", 1)); full.Own {
		t.Errorf("bob is told %q", full)
	}
	if alive(busy) != 1 {
		t.Error("a process with a call in flight was ended")
	}
	time.AfterFunc(20*time.Millisecond, end)
	r.pid("ann", r.target("a", 1))
}

func TestAFullServerEvensOutItsProcessesAndThenEndsOnlyTheCallersOwn(t *testing.T) {
	r := newProcessRig(t, 8, 8) // Six serve calls.
	bob := r.pid("bob", r.target("a", 0))
	var hog []int
	for n := range 10 {
		hog = append(hog, r.pid("hog", r.target("a", n)))
	}
	if alive(bob) != 1 || alive(hog...) != 5 {
		t.Fatalf("bob has %d processes, and the hog %d", alive(bob), alive(hog...))
	}
	ann := []int{r.pid("ann", r.target("a", 0)), r.pid("ann", r.target("b", 0))}
	for n := range 10 {
		hog = append(hog, r.pid("hog", r.target("b", n)))
	}
	if alive(bob) != 1 || alive(ann...) != 2 || alive(hog...) != 3 {
		t.Errorf("bob has %d processes, ann %d and the hog %d", alive(bob), alive(ann...), alive(hog...))
	}
}

func TestACallersOnlyProcessGivesWayOnlyAfterLongDisuse(t *testing.T) {
	r := newProcessRig(t, 2, 2)
	bob := r.pid("bob", r.target("a", 0))
	if full := r.refusal("ann", r.target("a", 0)); full.Own {
		t.Errorf("ann has no process, and was told that %s", full.Why)
	}
	r.mu.Lock()
	for s := range r.processes.slots {
		s.session.lastUsed = time.Now().Add(-longIdle)
	}
	r.mu.Unlock()
	r.pid("ann", r.target("a", 0))
	if alive(bob) != 0 {
		t.Error("two processes run where one may")
	}
}

func TestASharedProcessThatOthersUseIsNotItsFirstCallersToEnd(t *testing.T) {
	r := newProcessRig(t, 0, 2)
	r.shared = true
	common := r.pid("ann", r.target("a", 0))
	r.pid("bob", r.target("a", 0))
	var others []int
	for n := range 5 {
		others = append(others, r.pid("ann", r.target("a", n+1)))
	}
	if alive(common) != 1 || alive(others...) != 1 {
		t.Errorf("the common process: %d, ann's others: %d", alive(common), alive(others...))
	}
}

func TestCallsCrashesAndListingsAtOnceStayWithinTheLimitAndEndNoStatefulProcess(t *testing.T) {
	r := newProcessRig(t, 0, 4)
	stateful := r.pid("bob", r.target("a", 0))
	var work sync.WaitGroup
	for n := range 12 {
		own := r.target("a", n+1)
		own.Owner = tools.Holder{"", "ann"}
		work.Go(func() {
			if _, err := r.Discover(t.Context(), own); err != nil {
				t.Error(err)
			}
		})
		work.Go(func() {
			crash := r.invocation("ann", "die")
			crash.Approved = true // It then waits long enough on the slowest machine.
			if _, err := r.Invoke(t.Context(), own, crash); tools.FateOf(err) != tools.Dropped {
				t.Errorf("a crash gave %v", err)
			}
		})
	}
	done := make(chan struct{})
	go func() {
		work.Wait()
		close(done)
	}()
	most := 0
	for finished := false; !finished; most = max(most, r.Processes()) {
		select {
		case <-done:
			finished = true
		case <-time.After(100 * time.Microsecond):
		}
	}
	if most > 1+4 || alive(stateful) != 1 {
		t.Errorf("%d processes ran at once, and %d of bob's is left", most, alive(stateful))
	}
}

func TestListingAtTheLimitEndsNoProcess(t *testing.T) {
	r := newProcessRig(t, 2, 2)
	stateful := r.pid("ann", r.target("a", 0))
	for n := range 5 {
		if _, err := r.Discover(t.Context(), r.target("a", n)); err != nil {
			t.Fatal(err)
		}
	}
	if alive(stateful) != 1 {
		t.Error("a listing ended it")
	}
}

func TestSubscriptionsBeyondTheLimitDoNotEndEachOthersProcesses(t *testing.T) {
	r := newProcessRig(t, 0, 2)
	for n := range 2 {
		call := r.invocation("ann", "")
		call.Method = wire.Subscribe
		call.Params = rawjson.Object{{Name: "uri", Value: rawjson.String("note://a")}}
		call.Peer = &tools.Peer{Until: t.Context(), Notify: func(string, rawjson.Object) {}}
		if _, err := r.Invoke(t.Context(), r.target("a", n), call); err != nil {
			t.Fatal(err)
		}
	}
	time.Sleep(600 * time.Millisecond) // The first tries to renew itself after 250 ms.
	if r.ProcessesEvicted() != 1 {
		t.Errorf("%d processes were ended", r.ProcessesEvicted())
	}
}
