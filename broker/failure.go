package broker

import (
	"errors"
	"fmt"

	"gatehouse/broker/note"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// failed words a call that gave no result. For a write, the words decide whether a model sends it again.
func (c *call) failed(err error) *Result {
	if answer := downstreamError(err); answer != nil {
		return c.answeredWithError(answer)
	}
	c.broker.Log.Debug().Err(err).Str("execution_id", c.id).Str("action", c.action.FullName).Msg("the call failed")
	if c.action.Reads() {
		return c.failedRead(err)
	}
	return c.failedWrite(err)
}

// downstreamError returns the JSON-RPC error that the downstream answered the call with, or nil if it failed in another way.
func downstreamError(err error) *wire.Error {
	// A Failure may wrap the answer to some other request, such as the one that opens a session.
	if _, isFailure := errors.AsType[*tools.Failure](err); isFailure {
		return nil
	}
	answer, _ := errors.AsType[*wire.Error](err)
	return answer
}

// answeredWithError passes on the downstream's own JSON-RPC error.
func (c *call) answeredWithError(answer *wire.Error) *Result {
	text := fmt.Sprintf("%s answered %s with an error: %v", c.connector.Slug, c.action.FullName, answer)
	result := c.result(callstatus.Error, ReasonDownstream, text)
	result.Error = withoutOutcome(answer)
	if note.StartsLikeOne(answer.Message) {
		result.addNote(note.OfForgery)
	}
	return result
}

func (c *call) failedRead(err error) *Result {
	fate := tools.FateOf(err)
	switch {
	case fate == tools.Refused, fate == tools.Failed:
		return c.changedNothing(err)
	case memory.Busy(err):
		return c.result(callstatus.Error, BusyReason(err), fmt.Sprintf(
			"%s was sent to %s, but %v. It only reads, so wait a few seconds and call again.", c.action.FullName, c.connector.Slug, err))
	}
	return c.result(callstatus.Error, ReasonDownstream, fmt.Sprintf(
		"%s failed at %s: %v. It only reads, so it is safe to try again.", c.action.FullName, c.connector.Slug, err))
}

func (c *call) failedWrite(err error) *Result {
	fate := tools.FateOf(err)
	switch {
	case fate == tools.Refused && !c.isLaterRound():
		return c.changedNothing(err)
	case fate == tools.Refused, fate == tools.Failed:
		return c.mayHaveTakenEffect(err)
	case fate == tools.Withheld:
		return c.result(callstatus.OK, ReasonWithheld, fmt.Sprintf("%s ran, but its result cannot be passed on: %v. "+
			"Do not send it again; a read can show what it did.", c.action.FullName, err))
	}
	return c.result(callstatus.Unknown, ReasonDownstream, fmt.Sprintf("The outcome of %s is unknown. It was sent to %s, but %v. "+
		"It may have taken effect, so do not send it again: check with a read, or ask the user.", c.action.FullName, c.connector.Slug, err))
}

// changedNothing words a call that surely had no effect.
func (c *call) changedNothing(err error) *Result {
	if full, ok := errors.AsType[*tools.NoRoomError](err); ok {
		return c.providerFull(full)
	}
	if errors.Is(err, tools.ErrUnauthorized) {
		return c.reconnect(err.Error())
	}
	return c.unavailable(err.Error())
}

// mayHaveTakenEffect words a write that the downstream read, and that did not succeed.
func (c *call) mayHaveTakenEffect(err error) *Result {
	result := c.result(callstatus.Error, ReasonDownstream, fmt.Sprintf(
		"%s failed at %s: %v. It may have taken effect before it failed, so check with a read before you send it again.",
		c.action.FullName, c.connector.Slug, err))
	if errors.Is(err, tools.ErrUnauthorized) {
		result.ConnectURL = c.reconnect(err.Error()).ConnectURL
		result.Text += " First the account must be connected, at this link: " + result.ConnectURL
	}
	return result
}
