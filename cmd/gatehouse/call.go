package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"gatehouse/broker"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/visible"
	"gatehouse/server/api"
	"gatehouse/tools"
)

func newCallCommand() *cobra.Command {
	var req api.CallRequest
	var wait bool
	cmd := &cobra.Command{
		Use:   "call ACTION [ARGS_JSON | -]",
		Short: "Make a governed call",
		Long: "Call runs an action under the same rules as a client's call, and prints its result. With - it reads the arguments from standard input.\n" +
			"It exits with 5 if the call is denied, 6 if it is held for approval, and 7 if its outcome is unknown.",
		Example: `  gatehouse connectors call linear.get_issue '{"id": "ENG-7"}'`,
		Args:    cobra.RangeArgs(1, 2),
	}
	cmd.Flags().StringVar(&req.Account, "account", "", "the account to run as: a label, an id, me or project")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why, for whoever is asked to approve the call")
	cmd.Flags().BoolVar(&req.Again, "again", false, "ask for a new approval, though the same call ended in the last ten minutes")
	cmd.Flags().BoolVar(&wait, "wait", false, "if the call is held, wait until it is decided")
	return newRemote(cmd).withProject().withJSON().completes(actionNames).runs(func(r *remote, args []string) (err error) {
		// An unset shell variable must not make the call run as the default account.
		if cmd.Flags().Changed("account") && strings.TrimSpace(req.Account) == "" {
			return exit(exitUsage, "--account is empty; name an account, or leave the flag out for the default")
		}
		req.Tool = args[0]
		if len(args) > 1 {
			if req.Args, err = readArguments(cmd, args[1]); err != nil {
				return err
			}
		}
		project, err := r.projectPath()
		if err != nil {
			return err
		}
		reply, err := askCall(r, http.MethodPost, project+"/calls", req)
		if err == nil && wait && reply.Status == callstatus.PendingApproval {
			reply, err = awaitCall(r, reply)
		}
		if err != nil {
			return err
		}
		return errors.Join(printCall(r, reply), verdictOf(reply))
	})
}

func readArguments(cmd *cobra.Command, word string) (text jsontext.Value, err error) {
	text = jsontext.Value(word)
	if word == "-" {
		text, err = readText(cmd.InOrStdin())
	}
	if err == nil {
		_, err = rawjson.Split(text)
	}
	if err == nil && !text.IsValid() {
		err = errors.New("it repeats a key, or is not UTF-8")
	}
	if err != nil {
		return nil, exit(
			exitUsage,
			`ARGS_JSON cannot be read (%s); write an object in single quotes, such as '{"id": 7}'`,
			rawjson.Explain(err),
		)
	}
	return text, nil
}

// askCall makes a request whose reply is a call's. One that may have arrived and got no such reply has an unknown outcome.
func askCall(r *remote, method, path string, in any) (out api.CallReply, _ error) {
	const unknown = "the outcome is unknown, because no reply came (%w); the call may have run, so look in `gatehouse audit export` before you repeat it"
	reply, err := r.exchange(method, path, in)
	if lost, ok := errors.AsType[*lostError](err); ok {
		if failed, ok := errors.AsType[*net.OpError](lost); !ok || failed.Op != "dial" {
			return out, exit(exitUnknown, unknown, lost.error)
		}
	}
	if err != nil {
		return out, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return out, exit(exitUnknown, unknown, err)
	}
	switch err := json.Unmarshal(body, &out, lenient()); {
	case err == nil && out.Status != "":
		return out, nil
	case reply.StatusCode/100 != 4: // from a proxy, say
		return out, exit(exitUnknown, unknown, fmt.Errorf("HTTP %d", reply.StatusCode))
	}
	return out, r.refusal(reply, body)
}

// lenient lets through what a downstream may have put in its result.
func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}

// awaitCall waits until a held call has ended.
func awaitCall(r *remote, held api.CallReply) (api.CallReply, error) {
	r.remark("Waiting for approval: %s", held.ApprovalURL)
	for {
		reply, err := askCall(r, http.MethodGet, approvalPath(held.ExecutionID)+"/result", nil)
		if err != nil && codeOf(err) != exitNotFound && codeOf(err) != exitDenied {
			return reply, exit(
				exitHeld,
				"stopped waiting, and the request stands; `gatehouse approvals wait %s` gets its result",
				held.ExecutionID,
			)
		}
		if err != nil || reply.Status != callstatus.PendingApproval {
			return reply, err
		}
	}
}

// printCall prints a result's texts, and as JSON whatever else it holds. Only a terminal gets them altered.
func printCall(r *remote, reply api.CallReply) error {
	out := r.cmd.OutOrStdout()
	if r.asJSON {
		return json.MarshalEncode(jsontext.NewEncoder(out, jsontext.WithIndent("  "), lenient()), reply)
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
		r.remark("%s", forTheShell(reply.Message))
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// forTheShell puts commands and flags in place of the tools that a message names for a model.
func forTheShell(message string) string {
	return strings.NewReplacer(
		"use call_connector with again: true", "call with --again",
		"await_approval with execution_id", "gatehouse approvals wait",
		"Use search_connector_actions or list_connectors", "Use `gatehouse connectors ls` and `gatehouse connectors show`",
		tools.AccountArgument+" (as account, with call_connector)", "--account",
	).Replace(message)
}

// verdictOf is nil for a call that ran well, and otherwise has its exit code.
func verdictOf(reply api.CallReply) error {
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
		return exit(exitFailed, "%s answered with an error. %s", reply.Action, forTheShell(reply.Message))
	case reply.Status == callstatus.Error:
		code = exitFailed
	}
	return exit(code, "%s", forTheShell(reply.Message))
}
