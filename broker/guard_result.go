package broker

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/approval"
	"gatehouse/broker/project"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/policy/guardrail"
)

// This file applies guardrails to what a call comes back with.

// guardFailure is failed, under the guardrails on results.
func (c *call) guardFailure(err error) *Result {
	if c.resultScan == nil {
		return c.failed(err)
	}
	result := c.failed(guardError(c.resultScan, err))
	result.addNote(redactionNote(c.resultScan))
	return result
}

// A rewordedError is of the same kind as its cause, but has another text.
type rewordedError struct {
	cause error
	text  string
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return e.cause }

// guardError redacts an error's text. It keeps the error's code and fate, which say whether a write may be sent again.
func guardError(scan *guardrail.Scan, err error) error {
	if answer := downstreamError(err); answer != nil {
		return guardAnswer(scan, answer)
	}
	text := scan.Text(err.Error())
	if scan.Blocks() {
		text = fmt.Sprintf("its error is withheld, because it holds %s", scan.Catch)
	}
	return &rewordedError{cause: err, text: text}
}

// guardAnswer redacts a JSON-RPC error, or withholds all of it but its code.
func guardAnswer(scan *guardrail.Scan, answer *wire.Error) *wire.Error {
	guarded := &wire.Error{Code: answer.Code, Message: scan.Text(answer.Message), Data: scan.JSON(answer.Data)}
	if scan.Blocks() {
		guarded.Message = fmt.Sprintf("The error is withheld, because it holds %s.", scan.Catch)
		guarded.Data = nil
	}
	return guarded
}

// guardResult redacts a result that has a body, or withholds it.
func guardResult(action *project.Action, scan *guardrail.Scan, result *Result) *Result {
	redacted := scan.Message(result.Body)
	switch {
	case !scan.Found():
		return result
	case scan.Blocks():
		return withhold(action, result, scan.Catch)
	case result.Reason == ReasonInputRequired:
		result.Body = redacted
		return result
	}
	redacted, ofShape := fitOutputSchema(action, result.Body, redacted)
	result.Body = redacted
	result.Reason = ReasonRedacted
	result.addNote(redactionNote(scan) + ofShape)
	return result
}

// fitOutputSchema returns a redacted body that clients will take, and what the note must add about that. Clients throw on
// structured content that breaks the output schema, and on its absence from anything but an error (MCP tools, "Output Schema").
func fitOutputSchema(action *project.Action, original, redacted rawjson.Object) (_ rawjson.Object, addition string) {
	structured := redacted.Get("structuredContent")
	if structured == nil || action.Shown == nil || action.Shown.Yields(structured) {
		return redacted, ""
	}
	sameTypes := action.ResultGuards.Scan(guardrail.Shaped).JSON(original.Get("structuredContent"))
	if action.Shown.Yields(sameTypes) {
		return redacted.With("structuredContent", sameTypes), " A redacted number is given as 0."
	}
	content := rawjson.Checked(redacted.Get("content")).WithElement(wire.TextContent(rawjson.Share(structured)))
	asText := redacted.Without("structuredContent").With("content", content).With("isError", jsontext.Value("true"))
	return asText, " That no longer fits the tool's output schema, so it is given as text and marked as an error. " +
		"The call itself ran: do not send it again."
}

// redactionNote tells of what a scan has redacted. It is "" if that is nothing, or if the scan withholds it all.
func redactionNote(scan *guardrail.Scan) string {
	if !scan.Found() || scan.Blocks() {
		return ""
	}
	return fmt.Sprintf("Parts of this result are redacted, such as %s. "+
		"Do not write the placeholders back, or look for another way to read what they hide.", scan.Catch)
}

// withhold words a result that a guardrail blocks. For a write, the words decide whether a model sends it again.
func withhold(action *project.Action, result *Result, caught guardrail.Catch) *Result {
	outcome := result.Outcome
	outcome.Reason = ReasonGuardrail
	what := "ran, but its result"
	next := "Do not send it again."
	switch {
	case result.awaitsInput && !action.Reads():
		outcome.Status = callstatus.Unknown
		what = "was sent and did not finish: its request for input"
		next = "It may have taken effect in part, so do not send it again: check with a read, or ask the user."
	case result.Reason == ReasonInputRequired:
		outcome.Status = callstatus.Denied
		what = "did not finish: its request for input"
		next = "Do not try again; tell the user."
	case result.Status == callstatus.Error:
		what = "reported an error, which"
		next = "Tell the user, and check with a read before you send a write again."
	case action.Reads():
		outcome.Status = callstatus.Denied
		next = "Do not look for another way to read that; tell the user."
	}
	return &Result{Outcome: outcome, Text: fmt.Sprintf("%s %s is withheld, because it holds %s. %s", action.FullName, what, caught, next)}
}

// guardStored scans an approved call's stored result under today's guardrails, which may be newer than the result.
func (b *Broker) guardStored(request *approval.Request, result *Result) *Result {
	p := b.Projects.Named(request.Project)
	if p == nil || len(p.Guardrails) == 0 {
		return result
	}
	action := b.actionOf(p, request)
	scan := action.ResultGuards.Scan(guardrail.Plain)
	switch {
	case result.Body != nil:
		return guardResult(action, scan, result)
	case result.Error != nil:
		result.Error = guardAnswer(scan, result.Error)
		if scan.Found() {
			result.Text = fmt.Sprintf("%s was answered with an error: %v", action.FullName, result.Error)
			result.addNote(redactionNote(scan))
		}
	case result.Reason == ReasonDownstream, result.Reason == ReasonUnavailable: // Only these texts can quote the downstream.
		result.Text = scan.Text(result.Text)
		result.addNote(redactionNote(scan))
	}
	return result
}

// actionOf returns a request's action. If that is gone, the result has only its name, its risk and its guardrails.
func (b *Broker) actionOf(p *project.Project, request *approval.Request) *project.Action {
	slug, name, _ := strings.Cut(request.Action, ".")
	if c := p.BySlug(slug); c != nil {
		for _, set := range b.Pool.ReachWith(c, b.Pool.AccountsOf(c, &request.Caller)).Sets {
			if action := set.Named(name); action != nil {
				return action
			}
		}
	}
	gone := &project.Action{Action: policy.Action{Connector: slug, Name: name, Risk: request.Risk}, FullName: request.Action}
	_, gone.ResultGuards = p.Guardrails.For(gone.Action)
	return gone
}
