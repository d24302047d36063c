package broker

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"gatehouse/broker/account"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

// MetaKey is where a result's _meta carries its Outcome.
const MetaKey = "gatehouse/call"

// The reasons that an Outcome may give.
const (
	ReasonRequireApproval = "policy_require_approval"
	ReasonBlock           = "policy_block"
	ReasonAccountRequired = "account_required"
	ReasonNotConnected    = "connector_not_connected"
	ReasonNotAssigned     = "connector_not_assigned"
	ReasonUnavailable     = "connector_unavailable"
	ReasonInvalid         = "invalid_arguments"
	ReasonUnknownAction   = "unknown_action"
	ReasonRateLimited     = "rate_limited"
	ReasonCallerBusy      = "too_many_calls"
	ReasonOverloaded      = "overloaded"
	ReasonDenied          = "approval_denied"
	ReasonExpired         = "approval_expired"
	ReasonCancelled       = "approval_cancelled"
	ReasonRunning         = "approval_running"
	ReasonDownstream      = "downstream_error"
	ReasonWithheld        = "result_withheld"
	ReasonDropped         = "result_dropped"
	ReasonGuardrail       = "guardrail"
	ReasonRedacted        = "result_redacted"
	ReasonInputRequired   = "input_required"
	ReasonStore           = "store_unavailable"
)

// An Outcome is Gatehouse's own word on a call.
type Outcome struct {
	Status            callstatus.Status `json:"status"`
	ExecutionID       string            `json:"execution_id,omitempty"`
	Action            string            `json:"action,omitempty"`
	Account           account.Ref       `json:"account,omitzero"`
	Reason            string            `json:"reason,omitempty"`
	ApprovalURL       string            `json:"approval_url,omitempty"`
	ExpiresAt         time.Time         `json:"expires_at,omitzero"`
	ConnectURL        string            `json:"connect_url,omitempty"`
	AvailableAccounts []account.Ref     `json:"available_accounts,omitempty"`
	// Held says why a call that the rules allow is held, and how an admin ends that.
	Held string `json:"held,omitempty"`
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
	// Text says what happened and what to do next. Beside a Body it is a note, and mostly empty.
	Text string
	// stillOut is set where the downstream has begun the call, and waits for the client's input to finish it.
	stillOut bool
}

// codeRefused is the JSON-RPC error of a prompt or resource that Gatehouse holds or refuses.
const codeRefused = -32001

// MCP shapes the result as the answer to a method.
func (r *Result) MCP(method string) (rawjson.Object, *wire.Error) {
	switch {
	case r.Error != nil:
		return nil, r.Error
	case method == wire.CallTool:
		return r.ToolResult(), nil
	case r.Body != nil:
		return r.stamp(withNote(method, r.Body, r.Text)), nil
	}
	refusal := &wire.Error{Code: codeRefused, Message: r.Text, Data: rawjson.Marshal(map[string]Outcome{MetaKey: r.Outcome})}
	if r.Reason == ReasonInvalid {
		refusal.Code = jsonrpc.CodeInvalidParams
	}
	return nil, refusal
}

// ToolResult shapes the result as a tool's. Without a Body it is an error with
// only a text, which is the one shape that every client shows.
func (r *Result) ToolResult() rawjson.Object {
	if r.Body != nil {
		return r.stamp(withNote(wire.CallTool, r.Body, r.Text))
	}
	return r.stamp(rawjson.Object{
		{Name: "isError", Value: jsontext.Value("true")},
		{Name: "content", Value: rawjson.Array(wire.TextContent(r.Text))},
	})
}

// stamp puts the outcome into _meta, in place of anything that could be taken for
// it by a reader that ignores letter case. It also drops what described the other hop.
func (r *Result) stamp(body rawjson.Object) rawjson.Object {
	meta := slices.DeleteFunc(slices.Clone(body.Object("_meta")), func(m rawjson.Member) bool {
		return namesOutcome(m) || m.Name == wire.ReservedMeta+"serverInfo"
	})
	meta = append(meta, rawjson.Member{Name: MetaKey, Value: rawjson.Marshal(&r.Outcome)})
	stamped := make(rawjson.Object, 0, len(body)+2)
	for _, m := range body {
		if !strings.EqualFold(m.Name, "_meta") {
			stamped = append(stamped, m)
		}
	}
	return append(stamped, rawjson.Member{Name: "_meta", Value: meta.JSON(), Inner: meta})
}
