package redis

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gatehouse/internal/store"
	"gatehouse/internal/testenv"
)

// A relay stands in front of a server. It notes what is asked, and can hang up in place of a reply.
type relay struct {
	addr string
	// A request that holds mark counts in marked, and while lose is set gets no reply.
	marked atomic.Int64
	lose   atomic.Bool
}

const mark = "marked"

func startRelay(t *testing.T, target string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	r := &relay{addr: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(client, target)
		}
	}()
	return r
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (r *relay) carry(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var doomed atomic.Bool
	go func() {
		defer server.Close()
		_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
			if bytes.Contains(p, []byte(mark)) {
				r.marked.Add(1)
				doomed.Store(r.lose.Load())
			}
			return server.Write(p)
		}), client)
	}()
	_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
		if doomed.Load() {
			return 0, io.ErrClosedPipe
		}
		return client.Write(p)
	}), server)
}

func TestAWriteIsOneRoundTripAndIsNeverSentTwice(t *testing.T) {
	t.Parallel()
	for mode, start := range map[string]func(*testing.T) (*relay, string){
		"one server": func(t *testing.T) (*relay, string) {
			r := startRelay(t, testenv.StartRedis(t).Addr)
			return r, "redis://" + r.addr
		},
		"Sentinel": func(t *testing.T) (*relay, string) {
			server := testenv.StartRedis(t)
			server.Follower()
			r := startRelay(t, server.Addr)
			front := *server
			front.Addr = r.addr
			sentinel := front.Sentinel()
			sentinel.Do("SENTINEL", "SET", "main", "down-after-milliseconds", "60000")
			return r, sentinel.URL
		},
		"Cluster": func(t *testing.T) (*relay, string) {
			_, bus, _ := net.SplitHostPort(testenv.Address(t))
			server := testenv.StartRedis(t, "cluster-enabled yes", "cluster-announce-ip 127.0.0.1", "cluster-port "+bus)
			r := startRelay(t, server.Addr)
			server.Do("CONFIG", "SET", "cluster-announce-port", r.addr[len("127.0.0.1:"):])
			server.Do("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
			server.Until("the Cluster to form", func() bool { return strings.Contains(server.Do("CLUSTER", "INFO"), "cluster_state:ok") })
			return r, "redis://" + r.addr
		},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r, address := start(t)
			ctx := t.Context()
			s := open(t, address)
			position := int64(0)
			puts := 0
			for name, write := range map[string]func() error{
				"Put": func() error {
					puts++
					return s.Put(ctx, "k", store.Record{Key: strconv.Itoa(puts), Value: []byte(mark)})
				},
				"Append": func() error {
					position++
					return errors.Join(s.Append(ctx, "log", store.Block{Position: position, Data: []byte(mark)}), s.Sync(ctx))
				},
				"Add": func() error { _, err := s.Add(ctx, mark, 1, time.Hour); return err },
			} {
				must(t, write()) // Redis learns the script
				for _, lose := range []bool{false, true} {
					r.marked.Store(0)
					r.lose.Store(lose)
					err := write()
					if sent := r.marked.Load(); sent != 1 || (err != nil) != lose || errors.Is(err, store.ErrConflict) {
						t.Errorf("%s, with the reply lost %v: sent %d times, and got %v", name, lose, sent, err)
					}
				}
				r.lose.Store(false)
			}
			if sum, err := s.Add(ctx, mark, 0, time.Hour); sum != 3 {
				t.Errorf("three adds made %d, %v", sum, err)
			}
		})
	}
}

func TestAWriteFailsUnlessTheReplicaHasIt(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	follower := server.Follower()
	ctx := t.Context()
	s := open(t, server.URL)
	must(t, s.Put(ctx, "k", store.Record{Key: "a"}))
	must(t, s.Append(ctx, "log", store.Block{Position: 1}))

	follower.Freeze()
	failures := make(chan error)
	go func() { failures <- s.Put(ctx, "k", store.Record{Key: "b"}) }()
	go func() { failures <- s.Append(ctx, "log", store.Block{Position: 2}) }()
	first := <-failures
	second := <-failures
	follower.Thaw()
	wantFailure(t, first, "0 of Redis's 1 replicas")
	wantFailure(t, second, "0 of Redis's 1 replicas")

	follower.Do("REPLICAOF", "NO", "ONE")
	testenv.Eventually(t, "the loss to be seen", func() bool { return s.Ping(ctx) != nil })
	wantFailure(t, s.Put(ctx, "k", store.Record{Key: "c"}), "lost its last replica")
}

func TestAPrimaryGoesOnAloneAfterAWhileOrInANewHistory(t *testing.T) {
	alone := func(replicationID string) info {
		return info{"role": "master", "aof_enabled": "1", "maxmemory_policy": "noeviction", "master_replid": replicationID}
	}
	hadReplicaAt := alone("a")
	now := time.Now()
	hadReplicaAt["connected_slaves"], hadReplicaAt["slave0"], hadReplicaAt["slave1"] = "2", "ip=x,state=online", "ip=y,state=wait_bgsave"
	for _, c := range []struct {
		replicationID string
		after         time.Duration
		refused       bool
	}{{"a", time.Second, true}, {"a", replicaGrace, false}, {"b", time.Second, false}} {
		var p primary
		if found := p.evaluate(hadReplicaAt, now); found.replicas != 1 {
			t.Errorf("found %+v", found)
		}
		if found := p.evaluate(alone(c.replicationID), now.Add(c.after)); (found.err != nil) != c.refused {
			t.Errorf("%+v: found %+v", c, found)
		}
	}
}

func wantClaimToStand(t *testing.T, s *Store, kind string) {
	t.Helper()
	testenv.Eventually(t, "the failover", func() bool {
		err := s.Put(t.Context(), kind, store.Record{Key: "claim"})
		if err == nil {
			t.Fatalf("the claim in %s was won twice", kind)
		}
		return errors.Is(err, store.ErrConflict)
	})
}

func TestAFailoverKeepsEveryConfirmedWrite(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.Follower()
	address := server.Sentinel().URL
	ctx := t.Context()
	s := open(t, address)
	other := open(t, address)
	var heard atomic.Bool
	defer other.Subscribe("topic", func([]byte) { heard.Store(true) })()
	for position := range int64(20) {
		must(t, s.Append(ctx, "log", store.Block{Position: position + 1}))
	}
	must(t, s.Put(ctx, "k", store.Record{Key: "claim"}))
	server.Kill()
	wantClaimToStand(t, other, "k")
	testenv.Eventually(t, "the log to go on", func() bool {
		_ = s.Append(ctx, "log", store.Block{Position: 21}) // one that fails may land
		blocks, _ := s.Read(ctx, "log", 1, 100)
		return len(blocks) == 21
	})
	testenv.Eventually(t, "notices to pass again", func() bool { return s.Publish(ctx, "topic", nil) == nil && heard.Load() })
}

func TestWritesFollowASlotToAnotherNode(t *testing.T) {
	t.Parallel()
	nodes := testenv.StartRedisCluster(t)
	ctx := t.Context()
	s := open(t, nodes[0].URL+"?addr="+nodes[1].Addr)
	slot := nodes[0].Do("CLUSTER", "KEYSLOT", kindKeys("k")[0])
	owner := 0
	for i, node := range nodes {
		if !strings.Contains(node.Do("EXISTS", kindKeys("k")[0]), "MOVED") {
			owner = i
		}
	}
	heir := nodes[(owner+1)%3]
	id := heir.Do("CLUSTER", "MYID")
	heir.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", nodes[owner].Do("CLUSTER", "MYID"))
	for _, node := range []*testenv.Redis{heir, nodes[owner], nodes[(owner+2)%3]} {
		node.Do("CLUSTER", "SETSLOT", slot, "NODE", id)
	}
	must(t, s.Put(ctx, "k", store.Record{Key: "a"}))
	if held := heir.Do("HLEN", kindKeys("k")[0]); held != "1" {
		t.Errorf("the slot's new node holds %s", held)
	}
}

func TestAClusterFailsOver(t *testing.T) {
	t.Parallel()
	nodes := testenv.StartRedisCluster(t)
	_, bus, _ := net.SplitHostPort(testenv.Address(t))
	heir := testenv.StartRedis(t, "cluster-enabled yes", "cluster-port "+bus)
	for _, node := range nodes {
		node.Do("CLUSTER", "MEET", "127.0.0.1", strings.TrimPrefix(heir.Addr, "127.0.0.1:"), bus)
	}
	id := nodes[0].Do("CLUSTER", "MYID")
	heir.Until("the replica to join", func() bool { return heir.Do("CLUSTER", "REPLICATE", id) == "OK" })
	heir.Until("its first copy", func() bool { return strings.Contains(heir.Do("INFO"), "master_link_status:up") })
	for _, node := range nodes {
		node.Until("all to know of it", func() bool { return strings.Contains(node.Do("CLUSTER", "REPLICAS", id), heir.Addr) })
	}
	ctx := t.Context()
	s := open(t, nodes[0].URL)
	kinds := strings.Split("abcdefghijkl", "")
	for _, kind := range kinds {
		must(t, s.Put(ctx, kind, store.Record{Key: "claim"}))
	}
	if heir.Do("DBSIZE") == "0" {
		t.Fatal("no kind lies on the node that is to fail")
	}
	nodes[0].Kill()
	wantFailure(t, s.Ping(ctx), "cannot reach Redis")
	for _, node := range []*testenv.Redis{nodes[1], nodes[2], heir} {
		node.Do("CONFIG", "SET", "cluster-node-timeout", "1000")
	}
	for _, kind := range kinds {
		wantClaimToStand(t, s, kind)
	}
	testenv.Eventually(t, "Ping to pass", func() bool { return s.Ping(ctx) == nil })
}

// deaf is a store whose notices are all missed.
type deaf struct{ store.Store }

func (deaf) Subscribe(string, func([]byte)) func() { return func() {} }

func TestAMirrorCatchesUpWithoutNotices(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	ctx := t.Context()
	table := store.NewTable[int](open(t, server.URL), "k")
	m, err := store.NewMirror[int](ctx, deaf{open(t, server.URL)}, "k")
	must(t, err)
	defer m.Close()
	holds := func(key string) bool { _, ok := m.Lookup(key); return ok }

	must(t, table.Create(ctx, "token", 1, time.Time{}))
	must(t, m.CatchUp(ctx))
	if !holds("token") {
		t.Error("CatchUp returned without the new row")
	}
	must(t, table.Delete(ctx, "token"))
	testenv.Eventually(t, "the revocation", func() bool { return !holds("token") })

	// The stream of changes no longer reaches back to the mirror's mark.
	server.Do("XTRIM", slotKey("kind", "k", "changes"), "MAXLEN", "0")
	must(t, table.Create(ctx, "later", 1, time.Time{}))
	testenv.Eventually(t, "the reload", func() bool { return holds("later") })
}

func TestLongListsArePagedAndExpiredRowsSwept(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	ctx := t.Context()
	s := open(t, server.URL)
	for i := range 2*page + 2 {
		r := store.Record{Key: strconv.Itoa(1000 + i)}
		if i <= page {
			r.Expires = time.Now().Add(-time.Second)
		}
		must(t, s.Put(ctx, "k", r))
	}
	if records, err := s.List(ctx, "k", ""); len(records) != page+1 {
		t.Errorf("listed %d, %v", len(records), err)
	}
	must(t, s.sweep(ctx))
	if left := server.Do("HLEN", kindKeys("k")[0]); left != strconv.Itoa(page+1) {
		t.Errorf("%s rows are left", left)
	}
}
