package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/visible"
	"gatehouse/server/api"
	"gatehouse/tools"
)

// printCall prints a result's texts, and as JSON whatever else it holds. Only a terminal gets them altered.
func printCall(r *remote, reply api.CallReply) error {
	out := r.cmd.OutOrStdout()
	if r.asJSON {
		return json.MarshalEncode(jsontext.NewEncoder(out, jsontext.WithIndent("  "), lenientJSON()), reply)
	}
	result := rawjson.Fields(reply.Result)
	var parts []string
	for _, content := range rawjson.Elements(result.Get("content")) {
		if block := rawjson.Fields(content); block.Text("type") == "text" {
			parts = append(parts, block.Text("text"))
		} else {
			parts = append(parts, string(content))
		}
	}
	if structured := result.Get("structuredContent"); parts == nil && structured != nil {
		parts = append(parts, string(structured))
	}
	_, onTerminal := terminalOf(out)
	var text strings.Builder
	for _, part := range parts {
		for line := range strings.Lines(part) {
			line = strings.TrimSuffix(line, "\n")
			if onTerminal {
				line = visible.Text(line)
			}
			text.WriteString(line + "\n")
		}
	}
	if reply.Status == callstatus.OK && !reply.NotRunAgain && reply.Message != "" {
		r.remark("%s", rewordForShell(reply.Message))
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// rewordForShell puts commands and flags in place of the tools that a message names for a model.
func rewordForShell(message string) string {
	return strings.NewReplacer(
		"use call_connector with again: true", "call with --again",
		"await_approval with execution_id", "gatehouse approvals wait",
		"Use search_connector_actions or list_connectors", "Use `gatehouse connectors ls` and `gatehouse connectors show`",
		tools.AccountArgument+" (as account, with call_connector)", "--account",
	).Replace(message)
}

// callError returns nil for a call that succeeded, and otherwise an error with the call's exit code.
func callError(reply api.CallReply) error {
	code := exitDenied
	switch {
	case reply.NotRunAgain && (reply.Status == callstatus.OK || reply.Status == callstatus.Error):
		code = exitDenied
	case reply.Status == callstatus.OK:
		return nil
	case reply.Status == callstatus.PendingApproval:
		text := fmt.Sprintf("%s is waiting for approval: %s\n`gatehouse approvals wait %s` gets its result\n%s",
			reply.Action, reply.ApprovalURL, reply.ExecutionID, reply.Held)
		return exit(exitHeld, "%s", strings.TrimSpace(text))
	case reply.Status == callstatus.Unknown:
		code = exitUnknown
	case reply.Reason == broker.ReasonInvalid:
		code = exitUsage
	case reply.Reason == broker.ReasonUnknownAction:
		code = exitNotFound
	case reply.Reason == broker.ReasonAccountRequired || reply.Reason == broker.ReasonNotConnected:
		code = exitNeedsAccount
	case reply.Reason == broker.ReasonRateLimited || reply.Reason == broker.ReasonUnavailable || reply.Reason == broker.ReasonStore:
		code = exitTryLater
	case reply.Status == callstatus.Error && reply.Result != nil:
		return exit(exitFailed, "%s answered with an error. %s", reply.Action, rewordForShell(reply.Message))
	case reply.Status == callstatus.Error:
		code = exitFailed
	}
	return exit(code, "%s", rewordForShell(reply.Message))
}
