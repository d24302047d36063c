package notify_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"

	"gatehouse/broker/approval"
	"gatehouse/broker/notify"
	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/egress"
	"gatehouse/internal/seal"
	"gatehouse/internal/store/sqlite"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/server/gateway/gatewaytest"
)

// A channel is a Slack receiver, and couriers that post to it through memory, so that all run on a test's fake time.
type channel struct {
	t     *testing.T
	began time.Time
	queue *approval.Queue
	opts  notify.Options
	stop  func()
	held  int
	conns chan net.Conn

	mu     sync.Mutex
	posts  []slackPost
	status func(body string) int
}

type slackPost struct {
	after time.Duration
	body  string
}

func inChannel(t *testing.T, receiver manifest.Receiver, test func(*testing.T, *channel)) {
	t.Setenv("SLACK_URL", "http://127.0.0.1/slack") // It is never dialled.
	receiver.Name = "slack"
	receiver.Type = manifest.Slack
	receiver.URLEnv = "SLACK_URL"
	if receiver.Events == nil {
		receiver.Events = []string{manifest.ApprovalRequested}
	}
	m := &manifest.Manifest{Project: "p", Notify: []*manifest.Receiver{&receiver}}
	synctest.Test(t, func(t *testing.T) {
		c := &channel{t: t, began: time.Now(), conns: make(chan net.Conn)}
		server := &http.Server{Handler: c}
		go func() { _ = server.Serve(c) }()
		defer server.Close()
		guard := egress.New(egress.Options{Dial: func(context.Context, string, string) (net.Conn, error) {
			ours, theirs := net.Pipe()
			c.conns <- theirs
			return ours, nil
		}})
		defer guard.Close()
		s := must(sqlite.Open(t.Context(), t.TempDir()))
		defer s.Close()
		key := seal.NewRandom()
		log := must(audit.Open(t.Context(), s, key, zerolog.Nop()))
		defer log.Close()
		c.queue = must(approval.Open(t.Context(), s, key, approval.Options{
			MaxPending: 1000,
			Ended:      func(*approval.Request) error { return nil },
			Receivers:  func(r *approval.Request) []string { return notify.Receivers(m, r) },
		}))
		defer c.queue.Close()
		c.opts = notify.Options{
			Store: s, Key: key, Guard: guard, Approvals: c.queue, Audit: log, Log: zerolog.Nop(),
			Projects:  func() []*manifest.Manifest { return []*manifest.Manifest{m} },
			Link:      func(r *approval.Request) string { return "https://g.example/approvals/" + r.ID },
			BatchLink: func(batch approval.BatchID) string { return "https://g.example/batch/" + string(batch) },
		}
		c.start()
		defer func() { c.stop() }()
		test(t, c)
	})
}

// start runs two couriers, as two replicas would.
func (c *channel) start() {
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	for range 2 {
		courier := notify.New(c.opts)
		running.Go(func() { courier.Run(ctx) })
	}
	c.stop = func() {
		cancel()
		running.Wait()
	}
}

func (c *channel) Accept() (net.Conn, error) {
	conn, open := <-c.conns
	if !open {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (c *channel) Close() error {
	close(c.conns)
	return nil
}

func (c *channel) Addr() net.Addr { return &net.TCPAddr{} }

func (c *channel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := string(must(io.ReadAll(r.Body)))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status != nil && c.status(body) != http.StatusOK {
		w.WriteHeader(c.status(body))
		return
	}
	c.posts = append(c.posts, slackPost{time.Since(c.began), body})
}

func (c *channel) answer(status func(body string) int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = status
}

// hold makes a request of a person's client, and lets some time pass.
func (c *channel) hold(person, action string, pause time.Duration, changes ...func(*approval.Request)) string {
	c.held++
	id := fmt.Sprintf("r%03d", c.held)
	r := &approval.Request{
		ID: id, Fingerprint: id, Project: "p", Action: action, Risk: policy.Write, Status: callstatus.Pending,
		Caller:  policy.Caller{User: person, Email: person + "@example.com", Client: "<!here>"},
		Created: time.Now(), Expires: time.Now().Add(time.Hour),
	}
	for _, change := range changes {
		change(r)
	}
	must(c.queue.Hold(c.t.Context(), r, []byte("{}"), false, func() error { return nil }))
	time.Sleep(pause)
	return id
}

func (c *channel) deny(id string) { must(c.queue.Deny(c.t.Context(), id, "user:bo@example.com", "")) }

// want waits until all is posted, and compares each post's time, to a tenth of a second, and headline. It returns the bodies.
func (c *channel) want(want ...string) (bodies []string) {
	c.t.Helper()
	time.Sleep(3 * time.Minute)
	c.mu.Lock()
	defer c.mu.Unlock()
	var got []string
	for _, p := range c.posts {
		headline, _, _ := strings.Cut(strings.TrimPrefix(p.body, `{"text":"`), ". ")
		got = append(got, fmt.Sprintf("%.1f %s", p.after.Seconds(), headline))
		bodies = append(bodies, p.body)
	}
	if want != nil && !slices.Equal(got, want) {
		c.t.Fatalf("got the posts\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return bodies
}

func TestABurstMakesOnePostAndDelaysNoOtherClient(t *testing.T) {
	inChannel(t, manifest.Receiver{}, func(t *testing.T, c *channel) {
		c.hold("ana", "mail.delete", 200*time.Millisecond)
		lone := c.hold("cy", "mail.send", 0)
		for range 24 {
			c.hold("ana", "mail.send", 200*time.Millisecond)
		}
		posts := c.want("1.7 A call is waiting for approval", "6.3 25 calls are waiting for approval")
		gatewaytest.Contains(t, posts[0], `"Action: mail.send (write)\nProject: p\nAsked by: user:cy@`, lone+"|Review it in Gatehouse>")
		gatewaytest.Lacks(t, "a lone hold", posts[0], "/batch/")
		batch := approval.BatchOf(&policy.Caller{User: "ana"})
		gatewaytest.Contains(t, posts[1], `1 × mail.delete (write)\n24 × mail.send (write)`, "user:ana@", "/batch/"+string(batch)+"|")
		gatewaytest.Lacks(t, "a burst", posts[1], "<!here>")
	})
}

func TestABurstThatGoesOnIsPostedAnyway(t *testing.T) {
	inChannel(t, manifest.Receiver{}, func(_ *testing.T, c *channel) {
		for range 30 {
			c.hold("ana", "mail.send", 700*time.Millisecond)
		}
		c.want("10.0 15 calls are waiting for approval", "70.0 15 calls are waiting for approval")
	})
}

func TestASlowClientIsGatheredAcrossARestart(t *testing.T) {
	inChannel(t, manifest.Receiver{}, func(t *testing.T, c *channel) {
		for i := range 15 {
			c.hold("ana", "mail.send", 3*time.Second)
			if i == 5 {
				c.stop()
				c.start()
			}
		}
		posts := c.want(
			"1.5 A call is waiting for approval",
			"4.5 A call is waiting for approval",
			"64.5 13 calls are waiting for approval",
		)
		gatewaytest.Contains(t, posts[1], "/batch/", "waiting calls (2)")
		gatewaytest.Contains(t, posts[2], "waiting calls (15)")
	})
}

func TestUrgentHoldsDoNotWaitForTheFollowUp(t *testing.T) {
	inChannel(t, manifest.Receiver{}, func(_ *testing.T, c *channel) {
		ids := []string{
			c.hold("ana", "mail.send", 0),
			c.hold("ana", "mail.send", 5*time.Second),
			c.hold("ana", "mail.send", 5*time.Second, func(r *approval.Request) { r.Expires = time.Now().Add(time.Minute) }),
		}
		for _, id := range ids {
			c.deny(id)
		}
		c.hold("ana", "mail.send", 0)
		c.want("1.5 2 calls are waiting for approval", "6.5 A call is waiting for approval", "11.5 A call is waiting for approval")
	})
}

func TestEndsAreGatheredAndStatusesAreTrue(t *testing.T) {
	both := manifest.Receiver{Events: []string{manifest.ApprovalRequested, manifest.ApprovalEnded}}
	inChannel(t, both, func(t *testing.T, c *channel) {
		var ids []string
		for range 6 {
			ids = append(ids, c.hold("ana", "mail.send", 0))
		}
		c.deny(ids[0])
		for _, id := range ids[1:] {
			time.Sleep(3 * time.Second)
			c.deny(id)
		}
		posts := c.want(
			"1.5 5 of 6 held calls are waiting for approval",
			"4.5 A held call has ended: denied",
			"64.5 4 held calls have ended",
		)
		gatewaytest.Contains(t, posts[0], "Status: 1 denied, 5 pending")
		gatewaytest.Contains(t, posts[2], "Status: 4 denied", "Denied by: user:bo@example.com", ids[5])
		gatewaytest.Lacks(t, "the ends", posts[2], "waiting", "Expires")
	})
}

func TestNeedsListsOnlyThoseWhoCanStillApprove(t *testing.T) {
	inChannel(t, manifest.Receiver{}, func(t *testing.T, c *channel) {
		id := c.hold("ana", "mail.send", 0, func(r *approval.Request) {
			r.Demands = []approval.Demand{
				{Approvers: policy.People{"user:ana@example.com", "user:bo@example.com", "user:cy@example.com"}, Needed: 2},
				{Approvers: policy.People{"group:finance"}, Needed: 1},
			}
		})
		_, _, err := c.queue.Approve(
			t.Context(),
			id,
			approval.Ballot{Vote: approval.Vote{User: "bo", Name: "user:bo@example.com", Meets: []int{0, 1}}, Deadline: time.Time{}},
		)
		gatewaytest.Check(t, err)
		gatewaytest.Contains(t, c.want("1.5 A call is waiting for approval")[0], `\nNeeds: 1 of user:cy@example.com\n`)
	})
}

func TestARefusedBurstIsNotLost(t *testing.T) {
	inChannel(t, manifest.Receiver{}, func(t *testing.T, c *channel) {
		for i, status := range []int{http.StatusServiceUnavailable, http.StatusInternalServerError} {
			c.answer(func(string) int { return status })
			c.hold("ana", "mail.send", 0)
			c.hold("ana", "mail.send", 20*time.Second)
			c.answer(nil)
			posts := c.want()
			gatewaytest.Equal(t, "the posts", len(posts), i+1)
			gatewaytest.Contains(t, posts[i], "2 calls are waiting")
		}

		c.answer(func(body string) int {
			if strings.Contains(body, "unwelcome") {
				return http.StatusBadRequest
			}
			return http.StatusOK
		})
		c.hold("cy", "mail.unwelcome", 0)
		welcome := c.hold("cy", "mail.send", 0)
		posts := c.want()
		gatewaytest.Equal(t, "the posts", len(posts), 3)
		gatewaytest.Contains(t, posts[2], welcome)
	})
}

func TestABurstWithArgumentsKeepsWithinSlacksLimits(t *testing.T) {
	for _, size := range []int{10, 700, 50_000} {
		inChannel(t, manifest.Receiver{Arguments: true}, func(t *testing.T, c *channel) {
			c.stop()
			c.opts.Arguments = func(context.Context, *approval.Request) (notify.Arguments, error) {
				return notify.MaskArguments(jsontext.Value(`{"text":"<!channel>`+strings.Repeat("a", size)+`"}`), nil), nil
			}
			c.start()
			long := strings.Repeat("<", 400)
			for i := range 40 {
				c.hold("ana", fmt.Sprint("mail.", i, long), 0, func(r *approval.Request) {
					r.Caller.Client = long
					r.Account.Label = long
					r.Demands = []approval.Demand{{Approvers: policy.People{"group:" + long}, Needed: 1}}
				})
			}
			c.deny("r001")
			body := c.want("1.5 39 of 40 held calls are waiting for approval")[0]
			gatewaytest.Contains(t, body, "&lt;!channel&gt;", "of the 40 calls", "and 35 more")
			blocks := gatewaytest.Decode[struct {
				Blocks []struct {
					Text struct {
						Text string `json:"text"`
					} `json:"text"`
				} `json:"blocks"`
			}](t, body).Blocks
			total := 0
			for _, block := range blocks {
				total += len(block.Text.Text)
				gatewaytest.Equal(t, "a section is within Slack's limit", len(block.Text.Text) <= 3000, true)
			}
			gatewaytest.Equal(t, "the message is within Slack's limits", len(blocks) <= 50 && total < 11_000, true)
		})
	}
}
