package broker

import (
	"errors"
	"fmt"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/tools"
)

// failed words a call that gave no result. For a write, the words decide whether a model sends it again.
func (c *call) failed(err error) *Result {
	_, isFailure := errors.AsType[*tools.Failure](err)
	if refusal, ok := errors.AsType[*wire.Error](err); ok && !isFailure {
		return c.answeredWithError(refusal)
	}
	c.broker.opts.Log.Debug().Err(err).Str("execution_id", c.id).Str("action", c.item.full).Msg("the call failed")
	fate := tools.FateOf(err)
	reads := c.item.Risk == policy.Read
	laterRound := c.Peer != nil && c.Peer.State != ""
	switch {
	case fate == tools.Refused && (reads || !laterRound), fate == tools.Failed && reads:
		return c.turnedAway(err)
	case reads && memory.Busy(err):
		return c.noRoomForResult(err)
	case reads:
		return c.result(callstatus.Error, ReasonDownstream, fmt.Sprintf(
			"%s failed at %s: %v. It only reads, so it is safe to try again.", c.item.full, c.connector.Slug, err))
	case fate == tools.Refused, fate == tools.Failed:
		return c.failedWrite(err)
	case fate == tools.Withheld:
		return c.result(callstatus.OK, ReasonWithheld, fmt.Sprintf("%s ran, but its result cannot be passed on: %v. "+
			"Do not send it again; a read can show what it did.", c.item.full, err))
	}
	return c.result(callstatus.Unknown, ReasonDownstream, fmt.Sprintf("The outcome of %s is unknown. It was sent to %s, but %v. "+
		"It may have taken effect, so do not send it again: check with a read, or ask the user.",
		c.item.full, c.connector.Slug, err))
}

// answeredWithError passes on the downstream's own JSON-RPC error.
func (c *call) answeredWithError(refusal *wire.Error) *Result {
	text := fmt.Sprintf("%s answered %s with an error: %v", c.connector.Slug, c.item.full, refusal)
	r := c.result(callstatus.Error, ReasonDownstream, text)
	r.Error = withoutOutcome(refusal)
	if startsAsNote(refusal.Message) {
		r.note(forgeryNote)
	}
	return r
}

// turnedAway words a call that changed nothing.
func (c *call) turnedAway(err error) *Result {
	if full, ok := errors.AsType[*tools.NoRoomError](err); ok {
		return c.noRoomAtProvider(full)
	}
	if errors.Is(err, tools.ErrUnauthorized) {
		return c.reconnect(err.Error())
	}
	return c.unavailable(err.Error())
}

// failedWrite words a write that the downstream read, and that did not succeed.
func (c *call) failedWrite(err error) *Result {
	r := c.result(callstatus.Error, ReasonDownstream, fmt.Sprintf(
		"%s failed at %s: %v. It may have taken effect before it failed, so check with a read before you send it again.",
		c.item.full, c.connector.Slug, err))
	if errors.Is(err, tools.ErrUnauthorized) {
		r.ConnectURL = c.reconnect(err.Error()).ConnectURL
		r.Text += " First the account must be connected, at this link: " + r.ConnectURL
	}
	return r
}

// notRun reports whether the result of a sent call shows that the downstream did not act on it.
func (r *Result) notRun() bool {
	switch r.Reason {
	case ReasonUnavailable, ReasonNotConnected, ReasonStore, ReasonCallerBusy, ReasonOverloaded:
		return true
	}
	return false
}
