package endpoint

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/wire"
)

// An older client's session has ends at several replicas: a call at one, its
// GET stream at another, a subscription at a third. What a request means for the
// other ends goes to them as news. A plain call sends none.

const (
	newsTopic, streamsTopic = "session", "streams"
	// relayBacklog is how many messages from other replicas may wait for a slow stream.
	relayBacklog = 64
	// vouchEvery is how often the others hear which sessions have their stream here.
	vouchEvery = sessionIdle / 3
)

// A news is one thing that has happened in a session.
type news struct {
	Session string `json:"session"`
	// Heard is a message from the client, and Deliver one for its stream.
	Heard   jsontext.Value `json:"heard,omitzero"`
	Deliver jsontext.Value `json:"deliver,omitzero"`
	// Unsubscribe is a URI, and Listed the version of the tool list that the client was given.
	Unsubscribe string `json:"unsubscribe,omitzero"`
	Listed      string `json:"listed,omitzero"`
	// Streaming is when the client opened a stream.
	Streaming time.Time `json:"streaming,omitzero"`
	Ended     bool      `json:"ended,omitzero"`
}

// tell sends news to any other replicas.
func (s *session) tell(n news) {
	n.Session = s.id
	if s.fleet != nil {
		s.fleet.Tell(newsTopic, n)
	}
}

// settle is tell for news that the client's next request, at any replica, must find there.
func (s *session) settle(n news) {
	n.Session = s.id
	if s.fleet != nil {
		s.fleet.Settle(newsTopic, n)
	}
}

// share hears a client's message, and passes it on if other replicas need it.
func (s *session) share(m *wire.Message) {
	switch taken := s.hear(m); {
	case s.fleet == nil:
	case m.Method == wire.SetLevel && taken, m.Method == wire.RootsChanged:
		s.settle(news{Heard: m.Append(nil)})
	case !taken && (m.Method == "" || m.Method == wire.Cancelled):
		s.tell(news{Heard: m.Append(nil)})
	}
}

// sendElsewhere offers a message to a stream at another replica. Only for a request is it worth learning whether there is one.
func (s *session) sendElsewhere(m *wire.Message) bool {
	if s.fleet == nil {
		return false
	}
	n := news{Session: s.id, Deliver: m.Append(nil)}
	if m.ID != nil {
		return s.fleet.Ask(newsTopic, n)
	}
	s.tell(n)
	return true
}

// takeNews reports whether the news found the end that it was for.
func (e *Endpoint) takeNews(n news) bool {
	s, _ := e.takeUp(n.Session) // Where there is no room for the session, none of its ends is here.
	switch {
	case s == nil:
	case n.Heard != nil:
		m, err := wire.Parse(n.Heard)
		return err == nil && s.hear(m)
	case n.Unsubscribe != "":
		s.unsubscribe(n.Unsubscribe)
	case n.Ended:
		s.end()
	default:
		return s.takeStreamNews(n)
	}
	return false
}

func (s *session) takeStreamNews(n news) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case n.Listed != "":
		s.listed = n.Listed
	case s.standing == nil:
	case n.Deliver != nil:
		if m, err := wire.Parse(n.Deliver); err == nil {
			select {
			case s.standing.relayed <- m:
				return true
			default:
			}
		}
	case n.Streaming.After(s.standing.opened):
		s.standing.end()
	}
	return false
}

// vouch keeps the other replicas from forgetting the subscriptions of clients that only listen, and do so here.
func (e *Endpoint) vouch() {
	if e.opts.Fleet == nil {
		return
	}
	var ids []string
	e.mu.Lock()
	for id, s := range e.sessions {
		if s.stream() != nil {
			ids = append(ids, id)
		}
	}
	e.mu.Unlock()
	e.opts.Fleet.Tell(streamsTopic, ids)
}

func (e *Endpoint) takeVouched(ids []string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, id := range ids {
		if s := e.sessions[id]; s != nil {
			s.used.Store(time.Now().Unix())
		}
	}
	return true
}
