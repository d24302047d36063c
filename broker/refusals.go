package broker

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/broker/account"
	"gatehouse/broker/judge"
	"gatehouse/broker/limit"
	"gatehouse/broker/project"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/policy/guardrail"
	"gatehouse/tools"
)

// This file holds the words of a call that does not leave. They are written for a model: what happened, and what to do next.

// result returns a result that names the call, and its action and account as far as those are known.
func (c *call) result(status callstatus.Status, reason, text string) *Result {
	result := &Result{Outcome: Outcome{Status: status, ExecutionID: c.id, Action: c.actionName(), Reason: reason}, Text: text}
	if c.account != nil {
		result.Account = c.account.Ref()
	}
	return result
}

func (c *call) denied(reason, format string, args ...any) *Result {
	return c.result(callstatus.Denied, reason, fmt.Sprintf(format, args...))
}

// protocolError is denied for what MCP answers with a JSON-RPC error, and not with a result (MCP tools, "Error Handling").
func (c *call) protocolError(code int64, reason, format string, args ...any) *Result {
	result := c.denied(reason, format, args...)
	result.Error = &wire.Error{Code: code, Message: result.Text}
	return result
}

func (c *call) unknown() *Result {
	if c.Method == wire.CallTool {
		return c.protocolError(jsonrpc.CodeInvalidParams, ReasonUnknownAction,
			"Unknown tool %.200q. Use search_connector_actions or list_connectors to see what there is.", cmp.Or(c.Tool, c.Action))
	}
	key := c.argumentGuards().Scan(guardrail.Plain).Text(c.contentKey)
	if c.name.Action == project.PromptsAction {
		return c.protocolError(jsonrpc.CodeInvalidParams, ReasonUnknownAction,
			"Unknown prompt %.200q. List the prompts to see what there is.", key)
	}
	result := c.protocolError(jsonrpc.CodeInvalidParams, ReasonUnknownAction,
		"Resource not found: %.200q. If you know which connector has it, read %sCONNECTOR/ followed by its URI.",
		key, project.QualifiedScheme)
	result.Error.Data = rawjson.Marshal(map[string]string{"uri": key})
	return result
}

func (c *call) badState() *Result {
	return c.protocolError(jsonrpc.CodeInvalidParams, ReasonInvalid,
		"The requestState is not one that this call was given, or it has expired. Make the call again without it.")
}

func (c *call) headerMismatch(err error) *Result {
	return c.protocolError(sdk.CodeHeaderMismatch, ReasonInvalid, "%v", err)
}

func (c *call) invalid(why string) *Result {
	result := c.result(callstatus.Denied, ReasonInvalid, judge.NotValid(c.actionName(), why))
	result.whyInvalid = why
	return result
}

func (c *call) notAssigned() *Result {
	return c.denied(ReasonNotAssigned,
		"Not run: the connector %s is not assigned to you. Do not try again; an admin can grant it in the manifest.", c.connector.Slug)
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
	if cause := c.cause(); cause != nil {
		next = cause.Text + " " + next
	}
	return c.denied(ReasonBlock, "Not run: %s is blocked by policy%s. %s", c.action.FullName, why, next)
}

// noApprover refuses a call whose hold cannot be met. Others are the approvers who are left.
func (c *call) noApprover(hold policy.Hold, others policy.People) *Result {
	left := "nobody"
	if len(others) > 0 {
		left = "only " + strings.Join(others, ", ")
	}
	return c.denied(ReasonNoApprover, "Not run: %s can never be approved for you. It needs %s from %s, and nobody approves "+
		"their own call, which leaves %s. Do not try again. Tell the user: someone else must make the call, or an admin must add an approver.",
		c.action.FullName, english.Plural(hold.Needed, "approval", ""), strings.Join(hold.Approvers, ", "), left)
}

func (c *call) rateLimited(usedUp *limit.UsedUpError) *Result {
	seconds := max(math.Ceil(usedUp.Wait.Seconds()), 1)
	return c.denied(ReasonRateLimited, "Not run: %v. Wait %.0f seconds and call again.", usedUp, seconds)
}

func (c *call) allowanceUsedUp() *Result {
	return c.denied(ReasonRateLimited,
		"Not run: your writes and held calls have used up today's room in the audit log, and none is sent without a record "+
			"of its arguments. Calls with short arguments still work. The room is renewed at 00:00 UTC, "+
			"and an admin can raise it with --max-recorded-per-day. Tell the user.")
}

// overloaded refuses a call that has no room among those in flight.
func (c *call) overloaded(why error) *Result {
	where := ""
	if c.connector != nil {
		where = " at " + c.connector.Slug
	}
	return c.denied(BusyReason(why), "Not run: %v%s. Wait a few seconds and call again.", why, where)
}

// providerFull refuses a call for which the provider has no process or session to spare.
func (c *call) providerFull(full *tools.NoRoomError) *Result {
	reason := ReasonOverloaded
	if full.Own {
		reason = ReasonCallerBusy
	}
	return c.denied(reason,
		"Not run: the call was not sent to %s, because %s. Wait a few seconds and call again.", c.connector.Slug, full.Why)
}

func (c *call) unavailable(why string) *Result {
	text := fmt.Sprintf("Not run: the connector %s is unavailable: %s. Nothing was changed. Try again later, or tell the user.",
		c.connector.Slug, strings.TrimSuffix(why, "."))
	return c.result(callstatus.Error, ReasonUnavailable, text)
}

// storeFailed logs the store's error, which is not for the caller to see.
func (c *call) storeFailed(err error) *Result {
	c.broker.Log.Error().Err(err).Str("execution_id", c.id).Msg("could not record a call, so it was not sent")
	return c.result(callstatus.Error, ReasonStore,
		"Not run: Gatehouse could not write to its store, and no call leaves without a record. Try again later, or tell the user.")
}

func (c *call) accountRequired(candidates []*account.Account) *Result {
	slug := c.connector.Slug
	next := "Ask the user which one to use if it is not clear, and call again with its label or id as " +
		tools.AccountArgument + " (as account, with call_connector)."
	if c.Method != wire.CallTool {
		next = "Prompts and resources use the default one: choose it with `gatehouse connectors accounts " + slug + " --default LABEL`."
	}
	result := c.denied(ReasonAccountRequired, "Not run: you have several %s accounts: %s. %s", slug, account.Names(candidates), next)
	result.AvailableAccounts = account.Refs(candidates)
	return result
}

// notConnected refuses a call for which no account fits the selector. Others are the caller's accounts that do not.
func (c *call) notConnected(selector string, others []*account.Account) *Result {
	link := c.broker.Dialer.ConnectURL(c.connector)
	what := "no " + c.connector.Slug + " account is connected for you"
	if len(others) > 0 {
		what = fmt.Sprintf("none of your %s accounts matches %.80q. You have: %s", c.connector.Slug, selector, account.Names(others))
	}
	next := "Ask the user to open this link to connect one, then call again: "
	if c.caller.Unattended() || c.connector.WhyAdminsOnly(c.caller) != "" {
		next = "An admin can connect a shared one here: "
	}
	result := c.denied(ReasonNotConnected, "Not run: %s. %s%s", what, next, link)
	result.ConnectURL = link
	result.AvailableAccounts = account.Refs(others)
	return result
}

// reconnect refuses a call whose account needs a new credential.
func (c *call) reconnect(why string) *Result {
	// The connector was thought to need no credential, so there is no account to reconnect.
	if c.account == c.connector.Implicit {
		c.account = nil
		return c.notConnected("", nil)
	}
	link := c.broker.Dialer.ReconnectURL(c.connector, c.account)
	next := "Ask the user to open this link, then call again: "
	switch {
	case c.account.OwnerType == account.Project:
		next = "It is a shared account, so an admin must reconnect it: "
	case c.connector.WhyAdminsOnly(c.caller) != "":
		next = "Once an admin has changed the manifest, the user can reconnect it here: "
	}
	result := c.denied(ReasonNotConnected,
		"Not run: the %s account %q must be connected again: %s. %s%s", c.connector.Slug, c.account.Label, why, next, link)
	result.ConnectURL = link
	return result
}
