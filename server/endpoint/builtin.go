package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

// A builtin is one of the tools that every caller has.
type builtin struct {
	title, description string
	readOnly           bool
	parameters         []parameter
	run                func(context.Context, *builtinCall) (*broker.Result, error)
}

type parameter struct {
	name, kind, description string
	required                bool
}

// A builtinCall is a call whose arguments fit the tool's parameters.
type builtinCall struct {
	*exchange
	message *wire.Message
	args    rawjson.Object
}

const (
	defaultMatches, maxMatches = 10, 100
	maxRecent                  = 20
)

func builtinNamed(name string) *builtin {
	action := parameter{"tool", "string", "The action, as <connector>.<name>.", true}
	switch name {
	case "list_connectors":
		return &builtin{
			"List connectors",
			"List the connectors that you can reach, with their status, their accounts and how many actions each has.",
			true,
			nil,
			listConnectors,
		}
	case "search_connector_actions":
		return &builtin{
			"Search actions",
			"Find actions by what they do, including those that are not listed as tools. " +
				"Read one's arguments with describe_connector_action, and run it with call_connector.",
			true,
			[]parameter{
				{"query", "string", `What you want to do, in plain words, such as "close an issue". Leave it out to list actions.`, false},
				{"connector", "string", "Search only the connector with this slug.", false},
				{
					"limit",
					"integer",
					fmt.Sprintf("The most matches to return: %d unless given, and %d at most.", defaultMatches, maxMatches),
					false,
				},
			},
			searchActions,
		}
	case "describe_connector_action":
		return &builtin{
			"Describe an action",
			"Get an action's description, its input schema, its risk and whether it needs approval.",
			true,
			[]parameter{action},
			describeAction,
		}
	case "call_connector":
		return &builtin{
			"Call an action",
			"Run any action that you can reach, whether or not it is listed as a tool. It may be blocked, or wait for a person's approval.",
			false,
			[]parameter{
				action,
				{"args", "object", "The action's arguments.", false},
				{"account", "string", `The account to run as, where you have several: a label, an id, "me" or "project".`, false},
				{"reason", "string", "Why you are making the call. A person who is asked to approve it reads this.", false},
				{"again", "boolean", "Ask for a new approval, though the same call ended in the last ten minutes.", false},
			},
			callConnector,
		}
	case "connect_connector":
		return &builtin{
			"Connect an account",
			"Get a link where the user can connect an account of their own. Never ask the user for a password or a key: they enter it on that page.",
			true,
			[]parameter{
				{"connector", "string", "The connector's slug.", true},
				{"label", "string", `A name for the account, such as "work".`, false},
			},
			connectConnector,
		}
	case "await_approval":
		return &builtin{
			"Wait for an approval",
			"Wait up to 45 seconds for a held call to be decided, and get its result. Call it again if it is still waiting.",
			true,
			[]parameter{
				{"execution_id", "string", "The id that the held call returned. Leave it out to list your recent requests.", false},
			},
			awaitApproval,
		}
	}
	return nil
}

func (b *builtin) accepted() []parameter {
	return append(slices.Clip(b.parameters), parameter{"project", "string", "Another project that you can open, by name.", false})
}

func (b *builtin) definition(name string, severalProjects bool) jsontext.Value {
	parameters := b.parameters
	if severalProjects {
		parameters = b.accepted()
	}
	var properties rawjson.Object
	required := []string{}
	for _, p := range parameters {
		property := map[string]any{"type": p.kind, "description": p.description}
		if p.kind == "object" {
			property["additionalProperties"] = true
		}
		properties = properties.With(p.name, rawjson.Marshal(property))
		if p.required {
			required = append(required, p.name)
		}
	}
	return rawjson.Marshal(map[string]any{
		"name": name, "title": b.title, "description": b.description, "annotations": map[string]bool{"readOnlyHint": b.readOnly},
		"inputSchema": map[string]any{"type": "object", "properties": properties.JSON(), "required": required},
	})
}

// check refuses an argument that the tool lacks, since `arguments` for `args` would otherwise make a call with none.
func (b *builtin) check(raw jsontext.Value) (args rawjson.Object, err error) {
	if raw != nil && raw.Kind() != 'n' {
		if args, err = rawjson.Split(raw); err != nil {
			return nil, err
		}
	}
	args = slices.DeleteFunc(args, func(m rawjson.Member) bool { return m.Value.Kind() == 'n' })
	var names []string
	for _, p := range b.accepted() {
		names = append(names, p.name)
		value := args.Get(p.name)
		if (value != nil || p.required) && kindOf(value) != p.kind {
			return nil, fmt.Errorf("%s must be given as a JSON %s", p.name, p.kind)
		}
	}
	if unknown := args.Without(names...); len(unknown) > 0 {
		return nil, fmt.Errorf("there is no argument %.80q, only %s", unknown[0].Name, strings.Join(names, ", "))
	}
	return args, nil
}

func kindOf(v jsontext.Value) string {
	switch v.Kind() {
	case '"':
		return "string"
	case '{':
		return "object"
	case 't', 'f':
		return "boolean"
	case '0':
		return "integer"
	}
	return ""
}

func (b *builtin) call(ctx context.Context, x *exchange, m *wire.Message) *broker.Result {
	failed := func(status callstatus.Status, reason, text string) *broker.Result {
		return &broker.Result{Outcome: broker.Outcome{Status: status, Reason: reason}, Text: m.Params.Text("name") + ": " + text + "."}
	}
	name := m.Params.Text("name")
	raw := m.Params.Get("arguments")
	args, err := b.check(raw)
	if err != nil && !b.readOnly { // an attempt at a call, which leaves a record
		return x.endpoint.broker.Call(
			ctx,
			x.caller,
			&broker.Request{Method: m.Method, Tool: name, Args: raw, Malformed: rawjson.Explain(err)},
		)
	}
	if err != nil {
		return failed(callstatus.Denied, broker.ReasonInvalid, rawjson.Explain(err))
	}
	result, err := b.run(ctx, &builtinCall{x, m, args})
	if err == nil && result.ExecutionID == "" { // It is the tool's own answer, which no call has counted.
		err = memory.From(ctx).TakeNow(int64(result.Body.Size()))
	}
	switch {
	case err == nil:
		return x.withRetryStatus(result)
	case memory.Refused(err):
		result = failed(callstatus.Error, broker.BusyReason(err), strings.TrimSuffix(noRoom("the answer", err), "."))
		return x.withRetryStatus(result)
	case errors.Is(err, errkind.ErrNotFound) || errors.Is(err, errkind.ErrInvalid) || errors.Is(err, errkind.ErrForbidden):
		return failed(callstatus.Denied, broker.ReasonInvalid, err.Error())
	}
	x.endpoint.opts.Log.Error().Err(err).Str("tool", name).Msg("a built-in tool failed")
	return failed(callstatus.Error, broker.ReasonStore, "Gatehouse could not read its store. Try again later")
}

// data is a result that has the same value as text and as structured content, since clients show one or the other.
func data(v any) *broker.Result {
	value := rawjson.Marshal(v)
	return &broker.Result{
		Outcome: broker.Outcome{Status: callstatus.OK},
		Body: rawjson.Object{
			{Name: "content", Value: rawjson.Array(wire.TextContent(string(value)))},
			{Name: "structuredContent", Value: value},
		},
	}
}

func listConnectors(ctx context.Context, c *builtinCall) (*broker.Result, error) {
	connectors, err := c.endpoint.broker.Connectors(ctx, c.caller, c.args.Text("project"))
	answer := map[string]any{"connectors": connectors, "project": cmp.Or(c.args.Text("project"), c.caller.Project)}
	if projects := c.endpoint.broker.Reachable(c.caller); len(projects) > 1 {
		answer["projects"] = projects
	}
	return data(answer), err
}

func searchActions(ctx context.Context, c *builtinCall) (*broker.Result, error) {
	limit := defaultMatches
	if n, err := strconv.ParseFloat(string(c.args.Get("limit")), 64); err == nil && n >= 1 {
		limit = int(min(n, maxMatches))
	}
	matches, total, err := c.endpoint.broker.Search(ctx, c.caller, broker.Query{
		Project: c.args.Text("project"), Connector: c.args.Text("connector"), Text: c.args.Text("query"), Limit: limit,
	})
	return data(map[string]any{"matches": matches, "total": total}), err
}

func describeAction(ctx context.Context, c *builtinCall) (*broker.Result, error) {
	description, err := c.endpoint.broker.Describe(ctx, c.caller, c.args.Text("project"), c.args.Text("tool"))
	return data(description), err
}

func callConnector(ctx context.Context, c *builtinCall) (*broker.Result, error) {
	return c.endpoint.broker.Call(ctx, c.caller, &broker.Request{
		Method: wire.CallTool, Project: c.args.Text("project"), Action: c.args.Text("tool"), Args: c.args.Get("args"),
		Account: c.args.Text("account"), Reason: c.args.Text("reason"), Again: c.args.True("again"),
		Peer: c.peer(c.message), HangUpCancels: c.modern, Cancelled: c.session.cancellation(c.message.ID),
	}), nil
}

func connectConnector(_ context.Context, c *builtinCall) (*broker.Result, error) {
	link, err := c.endpoint.broker.ConnectURL(c.caller, c.args.Text("project"), c.args.Text("connector"), c.args.Text("label"))
	result := data(
		map[string]string{
			"connect_url": link,
			"next":        "Show the user this link. Once they have connected there, the connector's actions can be called.",
		},
	)
	result.ConnectURL = link
	return result, err
}

func awaitApproval(ctx context.Context, c *builtinCall) (*broker.Result, error) {
	if id := c.args.Text("execution_id"); id != "" {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.endpoint.life, cancel)()
		result, err := c.endpoint.broker.Await(ctx, c.caller, id, broker.AwaitTime)
		if errors.Is(err, memory.ErrCallerBusy) {
			// The status is the held call's, which must not read as denied.
			outcome := broker.Outcome{Status: callstatus.PendingApproval, ExecutionID: id, Reason: broker.ReasonCallerBusy}
			return &broker.Result{Outcome: outcome, Text: "await_approval: " + err.Error() + "."}, nil
		}
		return result, err
	}
	recent := []map[string]any{}
	for _, a := range c.endpoint.broker.OwnApprovals(c.caller, c.args.Text("project"), maxRecent) {
		recent = append(recent, map[string]any{
			"execution_id": a.ID, "project": a.Project, "action": a.Action, "account": a.Account, "status": a.Status,
			"created_at": a.Created.UTC().Truncate(time.Second), "approval_url": a.URL,
		})
	}
	return data(map[string]any{"requests": recent}), nil
}
