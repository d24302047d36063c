package endpoint

import (
	"context"
	"errors"
	"slices"
	"time"

	"gatehouse/broker"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
)

// maxRecent is the most requests that await_approval lists.
const maxRecent = 20

func awaitApproval(ctx context.Context, c *builtinCall) (*broker.Result, error) {
	ids, err := awaitedIDs(c.args)
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		return recentRequests(c), nil
	}
	// The wait must not hold up a shutdown.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(c.endpoint.lifetime, cancel)
	defer stop()

	if c.modern {
		return c.promptThenAwait(ctx, ids)
	}
	return c.awaitWithPrompt(ctx, ids)
}

// awaitedIDs returns the distinct ids that a call of await_approval names, in their order. An empty execution_id names none.
func awaitedIDs(args rawjson.Object) (ids []string, _ error) {
	single := args.Text("execution_id")
	if args.Get("execution_ids") == nil {
		if single == "" {
			return nil, nil
		}
		return []string{single}, nil
	}
	list := rawjson.Checked(args.Get("execution_ids"))
	switch count := list.Len(); {
	case single != "":
		return nil, errkind.Errorf(errkind.ErrInvalid, "give execution_id or execution_ids, not both")
	case count == 0:
		return nil, errkind.Errorf(errkind.ErrInvalid,
			"execution_ids is empty: give the ids that the held calls returned, or leave it out to list your recent requests")
	case count > broker.MaxAwaited:
		return nil, errkind.Errorf(errkind.ErrInvalid,
			"execution_ids has %d ids, and the limit is %d: wait for them in several calls", count, broker.MaxAwaited)
	}
	for i, element := range list.Elements() {
		if element.Kind() != '"' {
			return nil, errkind.Errorf(errkind.ErrInvalid, "execution_ids[%d] must be given as a JSON string", i)
		}
		id := element.Text()
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// await waits for the requests. The answer's shape follows the argument that named them, and not their number.
func (c *builtinCall) await(ctx context.Context, ids []string) (*broker.Result, error) {
	if c.args.Get("execution_ids") != nil {
		c.counted = true
		return c.endpoint.core.Broker.AwaitAll(ctx, c.caller, ids, broker.AwaitTime)
	}
	result, err := c.endpoint.core.Broker.Await(ctx, c.caller, ids[0], broker.AwaitTime)
	if errors.Is(err, memory.ErrCallerBusy) {
		// Only the wait was refused. A model takes the status for that of the held call, which is still pending.
		outcome := broker.Outcome{Status: callstatus.PendingApproval, ExecutionID: ids[0], Reason: broker.ReasonCallerBusy}
		return &broker.Result{Outcome: outcome, Text: "await_approval: " + err.Error() + "."}, nil
	}
	return result, err
}

// recentRequests lists the caller's own approval requests, for a model that has lost an execution id.
func recentRequests(c *builtinCall) *broker.Result {
	recent := []map[string]any{}
	for _, a := range c.endpoint.core.Inbox.OwnApprovals(c.caller, c.args.Text("project"), maxRecent) {
		recent = append(recent, map[string]any{
			"execution_id": a.ID,
			"project":      a.Project,
			"action":       a.Action,
			"account":      a.Account,
			"status":       a.Status,
			"created_at":   a.Created.UTC().Truncate(time.Second),
			"approval_url": a.URL,
		})
	}
	return dataResult(map[string]any{"requests": recent})
}
