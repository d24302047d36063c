package endpoint

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/wire"
)

// The parts of an older client's session can be at several replicas: a call at one, its GET stream at
// another, and a subscription at a third. A request that matters to the other parts is sent to them
// as a sessionEvent. An ordinary call sends none.

const (
	// sessionTopic carries a sessionEvent, and streamsTopic a list of session ids.
	sessionTopic = "session"
	streamsTopic = "streams"
	// relayBacklog is how many messages from other replicas may wait for a slow stream.
	relayBacklog = 64
	// reportStreamsEvery is how often the other replicas are told which sessions have their GET stream here.
	reportStreamsEvery = sessionIdle / 3
)

// A sessionEvent is one thing that has happened in a session. Besides Session, exactly one field is set.
type sessionEvent struct {
	Session string `json:"session"`
	// FromClient is a message that the client has sent.
	FromClient jsontext.Value `json:"heard,omitzero"`
	// ToClient is a message for the client's GET stream.
	ToClient jsontext.Value `json:"deliver,omitzero"`
	// Unsubscribe is the URI of a subscription that must end.
	Unsubscribe string `json:"unsubscribe,omitzero"`
	// Listed is the version of the tool list that the client was given.
	Listed string `json:"listed,omitzero"`
	// StreamOpened is when the client opened a GET stream, which replaces any older one.
	StreamOpened time.Time `json:"streaming,omitzero"`
	// Ended is set when the client has deleted the session.
	Ended bool `json:"ended,omitzero"`
}

// broadcast sends an event to any other replicas, and does not wait for them.
func (s *session) broadcast(event sessionEvent) {
	event.Session = s.id
	if s.fleet != nil {
		s.fleet.Tell(sessionTopic, event)
	}
}

// broadcastAndWait is broadcast for an event that must have taken effect before the client's next request, at any replica.
func (s *session) broadcastAndWait(event sessionEvent) {
	event.Session = s.id
	if s.fleet != nil {
		s.fleet.Settle(sessionTopic, event)
	}
}

// receive applies a client's message to the session, and passes it on if other replicas need it.
func (s *session) receive(m *wire.Message) {
	applied := s.apply(m)
	if s.fleet == nil {
		return
	}
	switch m.Method {
	case wire.SetLevel, wire.RootsChanged:
		// Every replica needs these settings.
		if applied {
			s.broadcastAndWait(sessionEvent{FromClient: m.Append(nil)})
		}
	case "", wire.Cancelled:
		// An answer or a cancellation is for the one replica that has its request.
		if !applied {
			s.broadcast(sessionEvent{FromClient: m.Append(nil)})
		}
	}
}

// sendElsewhere offers a message to a GET stream at another replica. For a request it waits to learn
// whether one took it. A notification is not worth the wait, and is reported as sent.
func (s *session) sendElsewhere(m *wire.Message) bool {
	if s.fleet == nil {
		return false
	}
	event := sessionEvent{Session: s.id, ToClient: m.Append(nil)}
	if m.ID != nil {
		return s.fleet.Ask(sessionTopic, event)
	}
	s.broadcast(event)
	return true
}

// receiveEvent applies another replica's event. For one that carries a message, it reports whether the message was taken here.
func (e *Endpoint) receiveEvent(event sessionEvent) bool {
	// If there is no memory for the session, then no part of it is here, so the error does not matter.
	s, _ := e.findOrRestoreSession(event.Session)
	switch {
	case s == nil:
	case event.FromClient != nil:
		m, err := wire.Parse(event.FromClient)
		if err != nil {
			return false
		}
		return s.apply(m)
	case event.Unsubscribe != "":
		s.unsubscribe(event.Unsubscribe)
	case event.Ended:
		s.end()
	default:
		return s.receiveStreamEvent(event)
	}
	return false
}

// receiveStreamEvent is receiveEvent for the events that concern the GET stream.
func (s *session) receiveStreamEvent(event sessionEvent) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case event.Listed != "":
		s.toolsVersion = event.Listed
	case s.getStream == nil:
	case event.ToClient != nil:
		return s.getStream.relay(event.ToClient)
	case event.StreamOpened.After(s.getStream.opened):
		s.getStream.end()
	}
	return false
}

// relay queues another replica's message for the stream without waiting, and reports whether it could.
func (l *listener) relay(text jsontext.Value) bool {
	m, err := wire.Parse(text)
	if err != nil {
		return false
	}
	select {
	case l.relayed <- m:
		return true
	default:
		return false
	}
}

// reportOpenStreams tells the other replicas which sessions have their GET stream here. A client that only
// listens would otherwise look idle to them, and they would drop its subscriptions.
func (e *Endpoint) reportOpenStreams() {
	if e.opts.Fleet == nil {
		return
	}
	var ids []string
	e.mu.Lock()
	for id, s := range e.sessions {
		if s.localStream() != nil {
			ids = append(ids, id)
		}
	}
	e.mu.Unlock()
	e.opts.Fleet.Tell(streamsTopic, ids)
}

// receiveOpenStreams marks as used the sessions that another replica has reported.
func (e *Endpoint) receiveOpenStreams(ids []string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, id := range ids {
		if s := e.sessions[id]; s != nil {
			s.lastUsed.Store(time.Now().Unix())
		}
	}
	return true
}
