package broker

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"gatehouse/broker/account"
	"gatehouse/broker/inbox"
	"gatehouse/broker/note"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

// MetaKey is where a result's _meta carries its Outcome.
const MetaKey = "gatehouse/call"

// The reasons that an Outcome may give.
const (
	ReasonRequireApproval = "policy_require_approval"
	ReasonBlock           = "policy_block"
	ReasonNoApprover      = "too_few_approvers"
	ReasonAccountRequired = "account_required"
	ReasonNotConnected    = "connector_not_connected"
	ReasonNotAssigned     = "connector_not_assigned"
	ReasonUnavailable     = "connector_unavailable"
	ReasonInvalid         = "invalid_arguments"
	ReasonUnknownAction   = "unknown_action"
	ReasonRateLimited     = "rate_limited"
	ReasonCallerBusy      = "too_many_calls"
	ReasonOverloaded      = "overloaded"
	ReasonDenied          = inbox.ReasonDenied
	ReasonExpired         = inbox.ReasonExpired
	ReasonCancelled       = inbox.ReasonCancelled
	ReasonRunning         = "approval_running"
	ReasonDownstream      = "downstream_error"
	ReasonWithheld        = "result_withheld"
	ReasonDropped         = "result_dropped"
	ReasonGuardrail       = "guardrail"
	ReasonRedacted        = "result_redacted"
	ReasonInputRequired   = "input_required"
	ReasonStore           = "store_unavailable"
)

// BusyReason returns the reason for a refusal by the memory budget, or by the limits on what is in flight.
func BusyReason(refusal error) string {
	if errors.Is(refusal, memory.ErrCallerBusy) {
		return ReasonCallerBusy
	}
	return ReasonOverloaded
}

// An Outcome is Gatehouse's own word on a call.
type Outcome struct {
	Status            callstatus.Status `json:"status"`
	ExecutionID       string            `json:"execution_id,omitempty"`
	Action            string            `json:"action,omitempty"`
	Account           account.Ref       `json:"account,omitzero"`
	Reason            string            `json:"reason,omitempty"`
	ApprovalURL       string            `json:"approval_url,omitempty"`
	BatchURL          string            `json:"batch_url,omitempty"`
	ExpiresAt         time.Time         `json:"expires_at,omitzero"`
	ConnectURL        string            `json:"connect_url,omitempty"`
	AvailableAccounts []account.Ref     `json:"available_accounts,omitempty"`
	// Held says why a call is held, where that is not only its action's rule: a change that waits for an admin, a trail or a budget.
	Held string `json:"held,omitempty"`
	// Edited marks the outcome of a call whose arguments its approver changed.
	Edited bool `json:"edited,omitzero"`
	// Replay marks the outcome of an earlier, equal call.
	Replay bool `json:"replay,omitzero"`
	// NotRunAgain marks a replay that gives no result. The status and the reason are still the earlier call's.
	NotRunAgain bool `json:"not_run_again,omitzero"`
}

// A Result is what a call came to.
type Result struct {
	Outcome
	// Body is the downstream's result, if it gave one.
	Body rawjson.Object
	// Error is set where MCP wants a JSON-RPC error: the downstream's own, an unknown name or a bad requestState.
	Error *wire.Error
	// Text says what happened and what to do next. Beside a Body it is a note, and is usually empty.
	Text string

	// awaitsInput is set where the downstream has begun the call, and waits for the client's input to finish it.
	awaitsInput bool
	// whyInvalid says what is wrong with the arguments, without the advice for a model that Text adds.
	whyInvalid string
}

// didNotRun reports whether the result of a call that was handed to its provider shows that the downstream did not act on it.
func (r *Result) didNotRun() bool {
	switch r.Reason {
	case ReasonUnavailable, ReasonNotConnected, ReasonStore, ReasonCallerBusy, ReasonOverloaded:
		return true
	}
	return false
}

// addNote puts a text before all else that the result says, unless the result says it already.
func (r *Result) addNote(text string) {
	if text == "" || strings.Contains(r.Text, text) {
		return
	}
	if r.Text == "" {
		r.Text = text
	} else {
		r.Text = text + "\n" + r.Text
	}
	if r.Error != nil {
		r.Error = &wire.Error{Code: r.Error.Code, Message: note.Prefix + text + "\n" + r.Error.Message, Data: r.Error.Data}
	}
}

// codeRefused is the JSON-RPC error of a prompt or resource that Gatehouse holds or
// refuses. It is in the range that JSON-RPC 2.0, section 5.1, leaves to servers.
const codeRefused = -32001

// MCP shapes the result as the answer to a method. Only a tool's result can say that
// it failed, so a prompt or resource that has no Body is answered with an error.
func (r *Result) MCP(method string) (rawjson.Object, *wire.Error) {
	switch {
	case r.Error != nil:
		return nil, r.Error
	case method == wire.CallTool:
		return r.ToolResult(), nil
	case r.Body != nil:
		return r.withOutcome(note.Add(method, r.Body, r.Text)), nil
	}
	refusal := &wire.Error{Code: codeRefused, Message: r.Text, Data: rawjson.Marshal(map[string]Outcome{MetaKey: r.Outcome})}
	if r.Reason == ReasonInvalid {
		refusal.Code = jsonrpc.CodeInvalidParams
	}
	return nil, refusal
}

// ToolResult shapes the result as a tool's. Without a Body it is an error with
// only a text, which is the one shape that every client shows to the model.
func (r *Result) ToolResult() rawjson.Object {
	if r.Body != nil {
		return r.withOutcome(note.Add(wire.CallTool, r.Body, r.Text))
	}
	return r.withOutcome(rawjson.Object{
		{Name: "isError", Value: jsontext.Value("true")},
		{Name: "content", Value: rawjson.Array(wire.TextContent(r.Text))},
	})
}

// withOutcome returns a body with the Outcome in its _meta. It drops anything that a
// downstream put there which could pass for the Outcome, and the downstream's own serverInfo.
func (r *Result) withOutcome(body rawjson.Object) rawjson.Object {
	meta := slices.DeleteFunc(slices.Clone(body.Object("_meta")), func(m rawjson.Member) bool {
		return passesForOutcome(m) || m.Name == wire.ReservedMeta+"serverInfo"
	})
	meta = append(meta, rawjson.Member{Name: MetaKey, Value: rawjson.Marshal(&r.Outcome)})
	members := make(rawjson.Object, 0, len(body)+2)
	for _, m := range body {
		if !strings.EqualFold(m.Name, "_meta") {
			members = append(members, m)
		}
	}
	return append(members, rawjson.Member{Name: "_meta", Value: meta.JSON(), Inner: meta})
}

// withoutOutcome returns a downstream's error without anything in its data that could pass for an Outcome.
func withoutOutcome(answer *wire.Error) *wire.Error {
	data := rawjson.Fields(answer.Data)
	if !slices.ContainsFunc(data, passesForOutcome) {
		return answer
	}
	return &wire.Error{Code: answer.Code, Message: answer.Message, Data: slices.DeleteFunc(data, passesForOutcome).JSON()}
}

// passesForOutcome ignores letter case, as some clients' JSON readers do.
func passesForOutcome(m rawjson.Member) bool { return strings.EqualFold(m.Name, MetaKey) }
