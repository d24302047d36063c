package broker

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/rawjson"
	"gatehouse/tools"
)

// A downstream that needs the client's input answers with a requestState. The client then sends the call again with
// that state and its input (MCP, "Multi Round-Trip Requests"). Each such round is judged and recorded as a call of its own.

// stateLifetime is how long a client may take to come back with its input.
const stateLifetime = time.Hour

// A sealedState is a downstream's requestState on its way through the client.
type sealedState struct {
	State   string    `json:"s"`
	Expires time.Time `json:"e"`
	// Replica is the one that has the call open. It is "" where any replica can take the next round.
	Replica string `json:"r,omitempty"`
}

// isLaterRound reports whether the call has begun at the downstream in an earlier round, even if this one never gets there.
func (c *call) isLaterRound() bool { return c.Peer != nil && c.Peer.State != "" }

// sealState binds a result's requestState to this caller and this call, so that it cannot be used with other arguments.
func (c *call) sealState(body rawjson.Object) rawjson.Object {
	if body.Get("requestState") == nil {
		return body
	}
	state := sealedState{State: body.Text("requestState"), Expires: time.Now().Add(stateLifetime)}
	if c.broker.Fleet != nil && strings.HasPrefix(state.State, tools.ParkedPrefix) {
		state.Replica = c.broker.Fleet.ID
	}
	sealed := c.broker.Key.Seal(rawjson.Marshal(state), "state "+c.fingerprint())
	return body.With("requestState", rawjson.String(base64.RawURLEncoding.EncodeToString(sealed)))
}

// openState gives the call the downstream's own requestState back, or refuses one that is not this call's.
func (c *call) openState() *Result {
	if !c.isLaterRound() {
		return nil
	}
	state, err := c.unsealState()
	if err != nil || time.Now().After(state.Expires) {
		return c.badState()
	}
	if c.broker.Fleet != nil && state.Replica != "" && state.Replica != c.broker.Fleet.ID {
		// The state stays sealed, since that replica checks it again.
		c.openAt = state.Replica
		return nil
	}
	peer := *c.Peer
	peer.State = state.State
	c.Peer = &peer
	return nil
}

func (c *call) unsealState() (state sealedState, err error) {
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(c.Peer.State)
	if err != nil {
		return state, err
	}
	plain, err := c.broker.Key.Open(sealed, "state "+c.fingerprint())
	if err != nil {
		return state, err
	}
	err = json.Unmarshal(plain, &state)
	return state, err
}
