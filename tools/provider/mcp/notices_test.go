package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// A talkingServer is an older server that asks one question, sends notices while it waits for the answer, and then finishes.
type talkingServer struct {
	session *session
	// notices takes what it is to send, and sent is closed when it has.
	notices chan []*wire.Message
	sent    chan struct{}
}

func (l talkingServer) roundTrip(ctx context.Context, x *exchange) (*wire.Message, error) {
	answered := make(chan error)
	go func() {
		_, err := x.peer.Ask(ctx, "elicitation/create", nil)
		answered <- err
	}()
	for _, notice := range <-l.notices {
		l.session.receive(notice, x)
	}
	close(l.sent)
	return &wire.Message{Result: rawjson.Object{}}, <-answered
}

func (talkingServer) send(context.Context, *wire.Message) error { return nil }
func (talkingServer) close()                                    {}

// heardBetweenRounds returns what a client's second round hears of the notices that were sent before it began.
func heardBetweenRounds(t *testing.T, notices ...*wire.Message) []string {
	p := New(Options{})
	defer p.Close()
	target := &tools.Target{Connector: &manifest.Connector{}, Life: t.Context()}
	s := newSession(p, target, sessionKey{})
	server := talkingServer{session: s, notices: make(chan []*wire.Message), sent: make(chan struct{})}
	s.transport = server

	first := &tools.Peer{Meta: rawjson.Fields([]byte(`{"progressToken":"first"}`)), Notify: func(string, rawjson.Object) {}}
	question, err := p.park(t.Context(), s, &exchange{peer: first}, tools.Holder{})
	if err != nil {
		t.Fatal(err)
	}
	server.notices <- notices
	<-server.sent

	var heard []string
	second := &tools.Peer{
		Meta:      rawjson.Fields([]byte(`{"progressToken":"second"}`)),
		State:     question.Text("requestState"),
		Responses: []byte(`{"input_1":{}}`),
		Notify:    func(_ string, params rawjson.Object) { heard = append(heard, string(params.JSON())) },
	}
	if _, err := p.resume(t.Context(), target, &tools.Invocation{Peer: second}); err != nil {
		t.Fatal(err)
	}
	return heard
}

func progressNotice(progress int) *wire.Message {
	return &wire.Message{Method: wire.Progress, Params: rawjson.Fields(fmt.Appendf(nil, `{"progressToken":1,"progress":%d}`, progress))}
}

func logNotice(text string) *wire.Message {
	return &wire.Message{Method: wire.Log, Params: rawjson.Object{{Name: "data", Value: rawjson.String(text)}}}
}

func TestNoticesSentBetweenTwoRoundsReachTheSecondInOrder(t *testing.T) {
	heard := heardBetweenRounds(t, progressNotice(1), logNotice("halfway"), progressNotice(2))
	want := []string{`{"progressToken":"second","progress":1}`, `{"data":"halfway"}`, `{"progressToken":"second","progress":2}`}
	if !slices.Equal(heard, want) {
		t.Errorf("the second round heard %q, want %q", heard, want)
	}
}

func TestOnlyTheLatestNoticesAreKeptBetweenRounds(t *testing.T) {
	var many []*wire.Message
	for n := range 1000 {
		many = append(many, progressNotice(n+1))
	}
	heard := heardBetweenRounds(t, many...)
	if len(heard) != 256 || !strings.Contains(heard[255], `"progress":1000`) {
		t.Errorf("of 1,000 small notices, the second round heard %d: %.200q", len(heard), heard)
	}

	large := logNotice(strings.Repeat("x", 40<<10))
	tooLarge := logNotice(strings.Repeat("x", 70<<10))
	heard = heardBetweenRounds(t, large, large, progressNotice(1), tooLarge)
	if len(heard) != 2 || !strings.Contains(heard[1], `"progress":1`) {
		t.Errorf("of the large notices, the second round heard %d: %.60q", len(heard), heard)
	}
}
