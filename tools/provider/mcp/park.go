package mcp

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/traces"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// A parkedCall joins a 2026-07-28 client to an older server. The server asks for
// input while its call stays open; the client expects the call to return with the
// question, and to be made again with the answer. So the call goes on by itself,
// and each of the client's rounds attends it until the next question or the end.
type parkedCall struct {
	// owner is the account and session that the call belongs to.
	owner  [2]string
	cancel context.CancelCauseFunc
	// holder is whose share the call comes out of, and size how many bytes its request has.
	holder tools.Holder
	size   int
	// questions are the call's own. Roots are asked of the session, and a question
	// about them that this call ends too soon for goes to the next.
	questions, roots chan *question
	done             chan outcome
	notices          noticeRelay
	// target is the life of the account and settings that the call was made under.
	target context.Context
	// open holds the questions that the client has been given, by key. Only the attending round touches it.
	open  map[string]*question
	asked int
}

type question struct {
	request jsontext.Value
	answer  chan rawjson.Object
}

func isParked(state string) bool { return strings.HasPrefix(state, tools.ParkedPrefix) }

func errExpired() error {
	const message = "The call that this requestState belongs to is over. Make the call again without it, " +
		"but if it is a write, first check with a read whether it took effect."
	return &wire.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
}

// park starts x and attends it for the first round.
func (p *Provider) park(ctx context.Context, s *session, x *exchange, holder tools.Holder) (rawjson.Object, error) {
	c := &parkedCall{
		owner: [2]string{s.target.Key, s.key.owner}, target: s.target.Life, questions: make(chan *question), done: make(chan outcome, 1),
		holder: holder, size: x.Params.Size() + x.peer.Meta.Size(),
	}
	if !s.shared() {
		c.roots = s.rootsQuestions
	}
	c.notices.beginRound(x.peer)
	peer := *x.peer
	peer.Ask = c.ask
	peer.Notify = c.notices.notify
	x.peer = &peer

	// The first round's lease counts the request and the result for as long as the call is open.
	lease := memory.From(ctx)
	lease.Keep()
	life, cancel := context.WithCancelCause(memory.With(traces.Carry(s.life, ctx), lease))
	context.AfterFunc(life, lease.Close)
	c.cancel = cancel
	p.mu.Lock()
	s.users++
	p.mu.Unlock()
	go func() {
		defer p.release(s, false)
		result, err := s.request(life, x)
		c.done <- outcome{&wire.Message{Result: result}, err}
	}()
	return p.attend(ctx, c)
}

func (c *parkedCall) ask(ctx context.Context, method string, params rawjson.Object) (rawjson.Object, error) {
	// No round can bring the answer once the target is gone.
	defer context.AfterFunc(c.target, func() { c.cancel(context.Cause(c.target)) })()
	q := &question{
		request: rawjson.Object{{Name: "method", Value: rawjson.String(method)}, {Name: "params", Value: params.JSON()}}.JSON(),
		answer:  make(chan rawjson.Object, 1),
	}
	queue := c.questions
	if method == wire.ListRoots && c.roots != nil {
		queue = c.roots
	}
	select {
	case queue <- q:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case answer := <-q.answer:
		return answer, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// resume gives a parked call the client's answers, and attends it again. A state works once.
func (p *Provider) resume(ctx context.Context, t *tools.Target, call *tools.Invocation) (rawjson.Object, error) {
	p.mu.Lock()
	c := p.takeParked(call.Peer.State)
	p.mu.Unlock()
	if c == nil || c.owner != [2]string{t.Key, call.Session} {
		return nil, errExpired()
	}
	c.notices.beginRound(call.Peer)
	for _, response := range rawjson.Fields(call.Peer.Responses) {
		if q := c.open[response.Name]; q != nil {
			q.answer <- rawjson.Fields(response.Value)
			delete(c.open, response.Name)
		}
	}
	result, err := p.attend(ctx, c)
	memory.From(ctx).Count(int64(result.Size())) // The first round's lease ends with the call.
	return result, err
}

// attend waits until the call ends or has a question for the client.
func (p *Provider) attend(ctx context.Context, c *parkedCall) (rawjson.Object, error) {
	if len(c.open) == 0 || len(c.done) > 0 {
		var q *question
		select {
		case o := <-c.done:
			c.cancel(nil)
			return o.reply.Result, o.err
		case <-ctx.Done():
			c.cancel(context.Cause(ctx))
			o := <-c.done
			return o.reply.Result, o.err
		case q = <-c.questions:
		case q = <-c.roots:
		}
		c.asked++
		c.open = map[string]*question{"input_" + strconv.Itoa(c.asked): q}
	}
	var requests rawjson.Object
	for key, q := range c.open {
		requests = requests.With(key, q.request)
	}
	c.notices.endRound()
	state := tools.ParkedPrefix + rand.Text()
	p.mu.Lock()
	p.keepParked(state, c)
	p.mu.Unlock()
	if deadline, ok := ctx.Deadline(); ok {
		cancel := c.cancel // The timer must not keep the call's request alive.
		time.AfterFunc(time.Until(deadline), func() {
			cancel(context.DeadlineExceeded) // the first round's limit is the call's
			p.mu.Lock()
			defer p.mu.Unlock()
			p.takeParked(state)
		})
	}
	return rawjson.Object{
		{Name: "resultType", Value: rawjson.String(wire.InputRequired)},
		{Name: "inputRequests", Value: requests.JSON()},
		{Name: "requestState", Value: rawjson.String(state)},
	}, nil
}
