package inbox

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/approval"
	"gatehouse/broker/notify"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
)

// A HeldCall is the sealed part of a request. It is stored as a line of JSON followed
// by the arguments as they are, so that those are kept exactly and need no escapes.
type HeldCall struct {
	Method string         `json:"method"`
	Args   jsontext.Value `json:"-"`
	// Reason is what the model says the call is for.
	Reason string `json:"reason,omitempty"`
	// Shown is what notices may show of Args.
	Shown notify.Arguments `json:"shown,omitzero"`
	// ArgsText is where store format 1 has the arguments. Such a call is only the line of JSON.
	ArgsText string `json:"args,omitempty"`
}

// Encode returns the call as it is stored.
func (h HeldCall) Encode() []byte { return slices.Concat(rawjson.Marshal(h), []byte("\n"), h.Args) }

// ReadCall takes room for a request's call on the context's memory lease, and reads the call from the store.
// The end of ctx stops only the wait for room. Once the call has been dropped, the error is store.ErrNotFound.
func (in *Inbox) ReadCall(ctx context.Context, r *approval.Request) (HeldCall, error) {
	if !r.Dropped {
		cost := in.opts.Memory.RequestCost(r.CallSize)
		if err := memory.From(ctx).Take(ctx, r.CallSize*cost.Weight, cost.Further); err != nil {
			return HeldCall{}, err
		}
	}
	return in.readCall(context.WithoutCancel(ctx), r)
}

// readCall takes no room, so it is for a reader that has one call at a time and does not keep it.
func (in *Inbox) readCall(ctx context.Context, r *approval.Request) (HeldCall, error) {
	stored, err := in.Queue.Call(ctx, r)
	if err != nil {
		return HeldCall{}, err
	}
	var held HeldCall
	line, args, argsFollow := bytes.Cut(stored, []byte("\n"))
	if err := json.Unmarshal(line, &held); err != nil {
		return HeldCall{}, err
	}
	held.Args = args
	if !argsFollow {
		held.Args = jsontext.Value(held.ArgsText)
		held.ArgsText = ""
	}
	return held, nil
}
