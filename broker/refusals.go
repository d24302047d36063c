package broker

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/broker/account"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy/guardrail"
	"gatehouse/tools"
)

// This file holds the words of a call that does not leave. They are written for a
// model: what happened, and what to do next.

func (c *call) result(status callstatus.Status, reason, text string) *Result {
	r := &Result{Outcome: Outcome{Status: status, ExecutionID: c.id, Action: c.actionName(), Reason: reason}, Text: text}
	if c.account != nil {
		r.Account = c.account.Ref()
	}
	return r
}

func (c *call) denied(reason, format string, args ...any) *Result {
	return c.result(callstatus.Denied, reason, fmt.Sprintf(format, args...))
}

// withError makes the refusal a JSON-RPC error, as MCP asks for some.
func (r *Result) withError(code int64) *Result {
	r.Error = &wire.Error{Code: code, Message: r.Text}
	return r
}

func (c *call) unknown() *Result {
	key := c.argumentGuards().Scan(guardrail.Plain).Text(c.key)
	switch {
	case c.Method == wire.CallTool:
		return c.denied(ReasonUnknownAction, "Unknown tool %.200q. Use search_connector_actions or list_connectors to see what there is.",
			cmp.Or(c.Tool, c.Action)).withError(jsonrpc.CodeInvalidParams)
	case c.name == promptsAction:
		return c.denied(
			ReasonUnknownAction,
			"Unknown prompt %.200q. List the prompts to see what there is.",
			key,
		).withError(
			jsonrpc.CodeInvalidParams,
		)
	}
	r := c.denied(
		ReasonUnknownAction,
		"Resource not found: %.200q. If you know which connector has it, read %sCONNECTOR/ followed by its URI.",
		key,
		qualifiedScheme,
	).withError(
		jsonrpc.CodeInvalidParams,
	)
	r.Error.Data = rawjson.Marshal(map[string]string{"uri": key})
	return r
}

func (c *call) badState() *Result {
	return c.denied(
		ReasonInvalid,
		"The requestState is not one that this call was given, or it has expired. Make the call again without it.",
	).
		withError(
			jsonrpc.CodeInvalidParams,
		)
}

func (c *call) headerMismatch(err error) *Result {
	return c.denied(ReasonInvalid, "%v", err).withError(sdk.CodeHeaderMismatch)
}

func (c *call) invalid(why string) *Result {
	return c.denied(ReasonInvalid, "Not run: the arguments for %s are not valid: %s. Correct them and call again.", c.actionName(), why)
}

func (c *call) notAssigned() *Result {
	return c.denied(
		ReasonNotAssigned,
		"Not run: the connector %s is not assigned to you. Do not try again; an admin can grant it in the manifest.",
		c.connector.Slug,
	)
}

func (c *call) blocked() *Result {
	why := ""
	if rule := c.decision.Rule.String(); rule != "" {
		why = " (the rule at " + rule + ")"
	}
	if c.decision.Description != "" {
		why += ": " + strings.TrimSuffix(strings.TrimSpace(c.decision.Description), ".")
	}
	next := "Do not try again or look for another way to do it; tell the user."
	if c.decision.Unsure {
		next = "An argument is in a form that the rule could not clear. Do not look for a way around the rule; tell the user."
	}
	return c.denied(ReasonBlock, "Not run: %s is blocked by policy%s. %s", c.item.full, why, next)
}

func (c *call) rateLimited(l *rateLimit, wait time.Duration) *Result {
	return c.denied(ReasonRateLimited, "Not run: the rate limit of %d calls in %s per %s is used up. Wait %.0f seconds and call again.",
		l.Count, l.Period, l.Per, max(math.Ceil(wait.Seconds()), 1))
}

func (c *call) noRoom(why error) *Result {
	where := ""
	if c.connector != nil {
		where = " at " + c.connector.Slug
	}
	return c.denied(BusyReason(why), "Not run: %v%s. Wait a few seconds and call again.", why, where)
}

func (c *call) unavailable(why string) *Result {
	return c.result(
		callstatus.Error,
		ReasonUnavailable,
		fmt.Sprintf("Not run: the connector %s is unavailable: %s. Nothing was changed. Try again later, or tell the user.",
			c.connector.Slug, strings.TrimSuffix(why, ".")),
	)
}

func (c *call) unrecorded(err error) *Result {
	c.broker.opts.Log.Error().Err(err).Str("execution_id", c.id).Msg("could not record a call, so it was not sent")
	return c.result(
		callstatus.Error,
		ReasonStore,
		"Not run: Gatehouse could not write to its store, and no call leaves without a record. Try again later, or tell the user.",
	)
}

func (c *call) accountRequired(candidates []*account.Account) *Result {
	next := "Ask the user which one to use if it is not clear, and call again with its label or id as " + tools.AccountArgument + " (as account, with call_connector)."
	if c.Method != wire.CallTool {
		next = "Prompts and resources use the default one: choose it with `gatehouse connectors accounts " + c.connector.Slug + " --default LABEL`."
	}
	r := c.denied(ReasonAccountRequired, "Not run: you have several %s accounts: %s. %s", c.connector.Slug, listAccounts(candidates), next)
	r.AvailableAccounts = refs(candidates)
	return r
}

func (c *call) notConnected(selector string, others []*account.Account) *Result {
	link := c.broker.connectURL(c.connector, nil)
	what := "no " + c.connector.Slug + " account is connected for you"
	if len(others) > 0 {
		what = fmt.Sprintf("none of your %s accounts matches %.80q. You have: %s", c.connector.Slug, selector, listAccounts(others))
	}
	next := "Ask the user to open this link to connect one, then call again: "
	if c.caller.Unattended() || c.connector.addressObstacle(c.caller) != "" {
		next = "An admin can connect a shared one here: "
	}
	r := c.denied(ReasonNotConnected, "Not run: %s. %s%s", what, next, link)
	r.ConnectURL = link
	r.AvailableAccounts = refs(others)
	return r
}

// reconnect refuses a call whose account has lapsed. No other account is tried.
func (c *call) reconnect(why string) *Result {
	if c.account == c.connector.implicit {
		c.account = nil
		return c.notConnected("", nil)
	}
	link := c.broker.connectURL(c.connector, c.account)
	next := "Ask the user to open this link, then call again: "
	switch {
	case c.account.OwnerType == account.Project:
		next = "It is a shared account, so an admin must reconnect it: "
	case c.connector.addressObstacle(c.caller) != "":
		next = "Once an admin has changed the manifest, the user can reconnect it here: "
	}
	r := c.denied(
		ReasonNotConnected,
		"Not run: the %s account %q must be connected again: %s. %s%s",
		c.connector.Slug,
		c.account.Label,
		why,
		next,
		link,
	)
	r.ConnectURL = link
	return r
}

func refs(accounts []*account.Account) (refs []account.Ref) {
	for _, a := range accounts {
		refs = append(refs, a.Ref())
	}
	return refs
}

func listAccounts(accounts []*account.Account) string {
	names := make([]string, len(accounts))
	for i, a := range accounts {
		names[i] = strconv.Quote(a.Label) + " (" + a.OwnerType + ", " + a.ID + ")"
	}
	return strings.Join(names, ", ")
}
