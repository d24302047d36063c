package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/policy/guardrail"
	"gatehouse/tools"
)

// This file applies guardrails to all that passes between a client and a downstream.

// guardArguments refuses a call that would carry something out. It comes before the
// schema's check, whose errors quote values.
func (c *call) guardArguments() *Result {
	if len(c.item.argumentGuards) == 0 {
		return nil
	}
	scan := c.item.argumentGuards.Scan(guardrail.Unchanged)
	scan.JSON(c.args)
	c.cleared = !scan.Found()
	if c.Peer != nil {
		scan.JSON(c.Peer.Meta.Without("progressToken").JSON())
		scan.Answers(c.Peer.Responses)
	}
	switch {
	case !scan.Found():
		return nil
	case c.item.rules.Hidden(c.caller):
		c.decision, _ = c.item.rules.Usual(c.caller)
		return c.blocked()
	}
	c.decision = policy.Decision{Verdict: policy.Block, Source: policy.SourceGuardrail, Rule: scan.Rule.Place}
	return c.denied(ReasonGuardrail, "Not run: the call to %s holds %s. Do not send that in another form. "+
		"Call again without it if it is not needed, or tell the user.", c.item.full, scan.Catch)
}

// argumentGuards are the action's, or all of the project's where the call was refused before that was known.
func (c *call) argumentGuards() (guards guardrail.Set) {
	if c.item != nil {
		return c.item.argumentGuards
	}
	if c.project != nil {
		for _, rule := range c.project.Guardrails {
			if rule.Arguments {
				guards = append(guards, rule)
			}
		}
	}
	return guards
}

// redactedArguments returns the arguments for the record, or nil if no guardrail catches anything in them.
func (c *call) redactedArguments() jsontext.Value {
	guards := c.argumentGuards()
	if len(guards) == 0 || c.cleared {
		return nil
	}
	scan := guards.Scan(guardrail.Named)
	if redacted := scan.JSON(c.args); scan.Found() {
		return redacted
	}
	return nil
}

// guardInvocation covers what a provider passes on, or cuts up, before there is a result.
func (c *call) guardInvocation(in *tools.Invocation) {
	if len(c.item.resultGuards) > 0 {
		c.results = c.item.resultGuards.Scan(guardrail.Plain)
		in.Screen = c.results.Text
	}
	if in.Peer == nil || c.Method == wire.Subscribe || len(c.item.resultGuards)+len(c.item.argumentGuards) == 0 {
		return
	}
	it := c.item
	client := in.Peer
	peer := *in.Peer
	peer.Notify = func(method string, params rawjson.Object) {
		if params, caught := it.guardNotice(params); !caught.Blocks() {
			client.Notify(method, params)
		}
	}
	if client.Ask != nil {
		peer.Ask = func(ctx context.Context, method string, params rawjson.Object) (rawjson.Object, error) {
			return it.guardQuestion(ctx, client, method, params)
		}
	}
	in.Peer = &peer
}

func (it *item) guardNotice(params rawjson.Object) (rawjson.Object, guardrail.Catch) {
	if len(it.resultGuards) == 0 {
		return params, guardrail.Catch{}
	}
	scan := it.resultGuards.Scan(guardrail.Plain)
	params = scan.Message(params)
	return params, scan.Catch
}

// guardQuestion scans an input request as a result, and its answer as arguments.
func (it *item) guardQuestion(ctx context.Context, client *tools.Peer, method string, params rawjson.Object) (rawjson.Object, error) {
	params, caught := it.guardNotice(params)
	if caught.Blocks() {
		return nil, &wire.Error{Code: codeRefused, Message: fmt.Sprintf("The request for input holds %s.", caught)}
	}
	answer, err := client.Ask(ctx, method, params)
	if err != nil {
		return nil, guardError(it.argumentGuards.Scan(guardrail.Plain), err)
	}
	scan := it.argumentGuards.Scan(guardrail.Unchanged)
	scan.Message(answer)
	if scan.Found() {
		return nil, &wire.Error{Code: codeRefused, Message: fmt.Sprintf("The client's answer holds %s.", scan.Catch)}
	}
	return answer, nil
}

// A rewordedError is of the same kind as its cause, with another text.
type rewordedError struct {
	cause error
	text  string
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return e.cause }

// guardFailure is failed, under the guardrails on results.
func (c *call) guardFailure(err error) *Result {
	if c.results == nil {
		return c.failed(err)
	}
	r := c.failed(guardError(c.results, err))
	r.note(redactionNote(c.results))
	return r
}

// guardError keeps an error's code and fate, which say whether a write may be sent again.
func guardError(scan *guardrail.Scan, err error) error {
	_, isFailure := errors.AsType[*tools.Failure](err)
	if refusal, ok := errors.AsType[*wire.Error](err); ok && !isFailure {
		return guardRefusal(scan, refusal)
	}
	text := scan.Text(err.Error())
	if scan.Blocks() {
		text = fmt.Sprintf("its error is withheld, because it holds %s", scan.Catch)
	}
	return &rewordedError{err, text}
}

func guardRefusal(scan *guardrail.Scan, refusal *wire.Error) *wire.Error {
	guarded := &wire.Error{Code: refusal.Code, Message: scan.Text(refusal.Message), Data: scan.JSON(refusal.Data)}
	if scan.Blocks() {
		guarded.Message = fmt.Sprintf("The error is withheld, because it holds %s.", scan.Catch)
		guarded.Data = nil
	}
	return guarded
}

// guardResult redacts a result that has a body, or withholds it.
func (it *item) guardResult(scan *guardrail.Scan, r *Result) *Result {
	body := scan.Message(r.Body)
	switch {
	case !scan.Found():
		return r
	case scan.Blocks():
		return it.withhold(r, scan.Catch)
	case r.Reason == ReasonInputRequired:
		r.Body = body
		return r
	}
	note := redactionNote(scan)
	// Clients throw on structured content that breaks the output schema, and on its absence from anything but an error.
	if structured := body.Get("structuredContent"); structured != nil && it.shown != nil && !it.shown.Yields(structured) {
		if shaped := it.resultGuards.Scan(guardrail.Shaped).JSON(r.Body.Get("structuredContent")); it.shown.Yields(shaped) {
			body = body.With("structuredContent", shaped)
			note += " A redacted number is given as 0."
		} else {
			content := rawjson.Checked(body.Get("content")).WithElement(wire.TextContent(rawjson.Share(structured)))
			body = body.Without("structuredContent").With("content", content).With("isError", jsontext.Value("true"))
			note += " That no longer fits the tool's output schema, so it is given as text and marked as an error. The call itself ran: do not send it again."
		}
	}
	r.Body = body
	r.Reason = ReasonRedacted
	r.note(note)
	return r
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
func (it *item) withhold(r *Result, caught guardrail.Catch) *Result {
	what := "ran, but its result"
	next := "Do not send it again."
	switch {
	case r.stillOut && it.Risk != policy.Read:
		r.Status = callstatus.Unknown
		what = "was sent and did not finish: its request for input"
		next = "It may have taken effect in part, so do not send it again: check with a read, or ask the user."
	case r.Reason == ReasonInputRequired:
		r.Status = callstatus.Denied
		what = "did not finish: its request for input"
		next = "Do not try again; tell the user."
	case r.Status == callstatus.Error:
		what = "reported an error, which"
		next = "Tell the user, and check with a read before you send a write again."
	case it.Risk == policy.Read:
		r.Status = callstatus.Denied
		next = "Do not look for another way to read that; tell the user."
	}
	r.Reason = ReasonGuardrail
	return &Result{Outcome: r.Outcome, Text: fmt.Sprintf("%s %s is withheld, because it holds %s. %s", it.full, what, caught, next)}
}

// guardStored scans an approved call's result under the guardrails of today, which may be newer than it.
func (b *Broker) guardStored(request *approval.Request, r *Result) *Result {
	p := b.project(request.Project)
	if p == nil || len(p.Guardrails) == 0 {
		return r
	}
	it := b.itemOf(p, request)
	switch scan := it.resultGuards.Scan(guardrail.Plain); {
	case r.Body != nil:
		return it.guardResult(scan, r)
	case r.Error != nil:
		r.Error = guardRefusal(scan, r.Error)
		if scan.Found() {
			r.Text = fmt.Sprintf("%s was answered with an error: %v", it.full, r.Error)
			r.note(redactionNote(scan))
		}
	case r.Reason == ReasonDownstream || r.Reason == ReasonUnavailable:
		r.Text = scan.Text(r.Text)
		r.note(redactionNote(scan))
	}
	return r
}

// itemOf returns a request's action. One that is gone has only its name and its guardrails.
func (b *Broker) itemOf(p *project, r *approval.Request) *item {
	slug, name, _ := strings.Cut(r.Action, ".")
	if c := p.bySlug[slug]; c != nil {
		for _, m := range b.reachOf(c, b.reachableAccounts(c, &r.Caller)).menus {
			if it := m.named(name); it != nil {
				return it
			}
		}
	}
	it := &item{Action: policy.Action{Connector: slug, Name: name, Risk: r.Risk}, full: r.Action}
	_, it.resultGuards = p.Guardrails.For(it.Action)
	return it
}
