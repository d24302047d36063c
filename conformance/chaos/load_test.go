package chaos

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// The downstream's tools. The manifest holds the last, and allows the others.
const (
	read  = "get_note"
	write = "send_note"
	held  = "delete_note"
)

// A moment is a step of the load at which a fault can be made to land.
type moment int

const (
	holding moment = iota
	deciding
	running
	writing
	moments
)

// A story is what the client and the approver know of one held call.
type story struct {
	// request is the execution id that the client was given.
	request string
	// pressed is set before Approve is posted. Approved and denied are set once the gateway has said so.
	pressed, approved, denied bool
}

// A load is a few clients and an approver, who carry on through any failure.
// Each call has a number of its own as its id argument.
type load struct {
	origin string
	person *gatewaytest.Person
	client *gatewaytest.Raw
	at     [moments]chan struct{}
	stop   func()

	numbers atomic.Int64
	// written counts the writes that succeeded, and unstored the calls refused for want of the store.
	written, unstored atomic.Int64

	mu      sync.Mutex
	stories map[int]story
	// told is the status that the client heard for each write.
	told map[int]string
}

func newLoad(g *harness.Gateway) *load {
	l := &load{
		origin: g.URL, person: g.Owner(), client: g.Raw(g.Token().Secret, gatewaytest.Modern),
		stories: map[int]story{}, told: map[int]string{},
	}
	l.person.Open(g.URL + "/approvals")
	for i := range l.at {
		l.at[i] = make(chan struct{})
	}
	return l
}

// start runs the load until stop, which lets each step finish.
func (l *load) start(ctx context.Context, seed uint64) {
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	for i, step := range []func(context.Context, *rand.Rand){l.read, l.write, l.write, l.hold, l.hold} {
		dice := rand.New(rand.NewPCG(seed, uint64(i)))
		workers.Go(func() {
			for ctx.Err() == nil {
				step(ctx, dice)
				time.Sleep(upTo(dice, 80*time.Millisecond))
			}
		})
	}
	l.stop = func() { cancel(); workers.Wait() }
}

func upTo(dice *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(limit)))
}

// reach wakes a fault that waits for this moment.
func (l *load) reach(m moment) {
	select {
	case l.at[m] <- struct{}{}:
	default:
	}
}

// call returns the zero outcome if no result came.
func (l *load) call(tool string, number int) gatewaytest.Outcome {
	var reply struct {
		Result struct {
			Meta struct {
				Call gatewaytest.Outcome `json:"gatehouse/call"`
			} `json:"_meta"`
		} `json:"result"`
	}
	response, err := l.person.Try(l.client.CallRequest("notes__"+tool, fmt.Sprintf(`{"id":%d}`, number)))
	if err != nil || json.Unmarshal([]byte(response.Body), &reply) != nil {
		return gatewaytest.Outcome{}
	}
	if reply.Result.Meta.Call.Reason == "store_unavailable" {
		l.unstored.Add(1)
	}
	return reply.Result.Meta.Call
}

func (l *load) read(context.Context, *rand.Rand) { l.call(read, int(l.numbers.Add(1))) }

// write never sends a call again, so a second entry in the ledger is the gateway's doing.
func (l *load) write(context.Context, *rand.Rand) {
	number := int(l.numbers.Add(1))
	status := l.call(write, number).Status
	if status == "ok" {
		l.written.Add(1)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.told[number] = status
}

// hold asks until it has a link, has two tabs decide at once, and then makes the same call again.
func (l *load) hold(ctx context.Context, dice *rand.Rand) {
	number := int(l.numbers.Add(1))
	tabs := decisions(dice)
	var outcome gatewaytest.Outcome
	insist(ctx, func() bool {
		l.reach(holding)
		outcome = l.call(held, number)
		return outcome.ApprovalURL != ""
	})
	if outcome.ApprovalURL == "" {
		return
	}
	l.note(number, func(s *story) { s.request = outcome.ExecutionID })
	var open sync.WaitGroup
	for _, decision := range tabs {
		open.Go(func() { insist(ctx, func() bool { return l.decide(number, outcome.ApprovalURL, decision) }) })
	}
	open.Wait()
	l.call(held, number)
}

// decisions returns the button that each tab presses.
func decisions(dice *rand.Rand) []string {
	switch dice.IntN(10) {
	case 0:
		return nil
	case 1:
		return []string{"deny", "deny"}
	case 2, 3:
		return []string{"approve", "deny"}
	}
	return []string{"approve", "approve"}
}

func insist(ctx context.Context, try func() bool) {
	for ctx.Err() == nil && !try() {
		time.Sleep(25 * time.Millisecond)
	}
}

var csrfField = regexp.MustCompile(`name="csrf" value="([^"]+)"`)

// decide opens a link and presses a button. It reports whether the request is no longer waiting.
func (l *load) decide(number int, link, decision string) bool {
	get, _ := http.NewRequest(http.MethodGet, link, nil) // the link is the gateway's own
	page, err := l.person.Try(get)
	csrf := csrfField.FindStringSubmatch(page.Body)
	if err != nil || page.Status != http.StatusOK || csrf == nil {
		return false
	}
	if !strings.Contains(page.Body, `name="decision"`) {
		return true
	}
	approve := decision == "approve"
	l.note(number, func(s *story) { s.pressed = s.pressed || approve })
	post, _ := http.NewRequest(http.MethodPost, link, strings.NewReader(url.Values{"csrf": {csrf[1]}, "decision": {decision}}.Encode()))
	post.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	post.Header.Set("Origin", l.origin)
	l.reach(deciding)
	reply, err := l.person.Try(
		post,
	)
	if err != nil || reply.Status != http.StatusSeeOther ||
		!strings.HasSuffix(link, reply.Header.Get("Location")) {
		return false
	}
	l.note(number, func(s *story) {
		s.approved = s.approved || approve
		s.denied = s.denied || !approve
	})
	return true
}

func (l *load) note(number int, change func(*story)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.stories[number]
	change(&s)
	l.stories[number] = s
}

// heard returns what the clients and the approver have been told so far.
func (l *load) heard() (stories map[int]story, writes map[int]string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.stories), maps.Clone(l.told)
}
