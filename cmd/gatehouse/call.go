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

	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/server/api"
)

func newCallCommand() *cobra.Command {
	var req api.CallRequest
	var wait bool
	cmd := &cobra.Command{
		Use:   "call ACTION [ARGS_JSON | -]",
		Short: "Make a governed call",
		Long: "Call runs an action under the same rules as a client's call, " +
			"and prints its result. With - it reads the arguments from standard input.\n" +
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
		reply, err := requestCall(r, http.MethodPost, project+"/calls", req)
		if err == nil && wait && reply.Status == callstatus.PendingApproval {
			reply, err = awaitCall(r, reply)
		}
		if err != nil {
			return err
		}
		return errors.Join(printCall(r, reply), callError(reply))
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

// requestCall makes a request whose reply is a call's. One that may have arrived and got no such reply has an unknown outcome.
func requestCall(r *remote, method, path string, in any) (out api.CallReply, _ error) {
	const unknown = "the outcome is unknown, because no reply came (%w); the call may have run, " +
		"so look in `gatehouse audit export` before you repeat it"
	reply, err := r.roundTrip(method, path, in)
	if lost, ok := errors.AsType[*noReplyError](err); ok && !isDialError(lost) {
		return out, exit(exitUnknown, unknown, lost.error)
	}
	if err != nil {
		return out, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return out, exit(exitUnknown, unknown, err)
	}
	err = json.Unmarshal(body, &out, lenientJSON())
	switch {
	case err == nil && out.Status != "":
		return out, nil
	case reply.StatusCode/100 != 4: // from a proxy, say
		return out, exit(exitUnknown, unknown, fmt.Errorf("HTTP %d", reply.StatusCode))
	}
	return out, r.refusal(reply, body)
}

// isDialError reports whether no connection was made, so that the request cannot have arrived.
func isDialError(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}

// lenientJSON lets through what a downstream may have put in its result.
func lenientJSON() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}

// awaitCall waits until a held call has ended.
func awaitCall(r *remote, held api.CallReply) (api.CallReply, error) {
	r.remark("Waiting for approval: %s", held.ApprovalURL)
	for {
		reply, err := requestCall(r, http.MethodGet, approvalPath(held.ExecutionID)+"/result", nil)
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
