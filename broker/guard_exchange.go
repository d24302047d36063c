package broker

import (
	"context"
	"fmt"

	"gatehouse/broker/project"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy/guardrail"
	"gatehouse/tools"
)

// This file applies guardrails to what passes between a client and a downstream while a call is out.

// guardInvocation has the provider's notices and requests for input go through the
// guardrails. It also lets the provider scan a text before cutting it, which could split a match.
func (c *call) guardInvocation(invocation *tools.Invocation) {
	action := c.action
	if len(action.ResultGuards) > 0 {
		c.resultScan = action.ResultGuards.Scan(guardrail.Plain)
		invocation.Screen = c.resultScan.Text
	}
	unguarded := len(action.ResultGuards)+len(action.ArgumentGuards) == 0
	// A subscription's notices are scanned as they come, under the guardrails of that time.
	if unguarded || invocation.Peer == nil || c.Method == wire.Subscribe {
		return
	}
	client := invocation.Peer
	guarded := *client
	guarded.Notify = func(method string, params rawjson.Object) {
		params, caught := guardNotice(action, params)
		if !caught.Blocks() {
			client.Notify(method, params)
		}
	}
	if client.Ask != nil {
		guarded.Ask = func(ctx context.Context, method string, params rawjson.Object) (rawjson.Object, error) {
			return guardQuestion(ctx, action, client, method, params)
		}
	}
	invocation.Peer = &guarded
}

// guardNotice scans a downstream's message as it would a result, and returns it redacted.
func guardNotice(action *project.Action, params rawjson.Object) (rawjson.Object, guardrail.Catch) {
	if len(action.ResultGuards) == 0 {
		return params, guardrail.Catch{}
	}
	scan := action.ResultGuards.Scan(guardrail.Plain)
	params = scan.Message(params)
	return params, scan.Catch
}

// guardQuestion puts a request for input to the client. It scans the request as a result, and the answer as arguments.
func guardQuestion(
	ctx context.Context, action *project.Action, client *tools.Peer, method string, params rawjson.Object,
) (rawjson.Object, error) {
	params, caught := guardNotice(action, params)
	if caught.Blocks() {
		return nil, &wire.Error{Code: codeRefused, Message: fmt.Sprintf("The request for input holds %s.", caught)}
	}
	answer, err := client.Ask(ctx, method, params)
	if err != nil {
		return nil, guardError(action.ArgumentGuards.Scan(guardrail.Plain), err)
	}
	scan := action.ArgumentGuards.Scan(guardrail.Unchanged)
	scan.Message(answer)
	if scan.Found() {
		return nil, &wire.Error{Code: codeRefused, Message: fmt.Sprintf("The client's answer holds %s.", scan.Catch)}
	}
	return answer, nil
}
