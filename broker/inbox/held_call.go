package inbox

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/approval"
	"gatehouse/broker/notify"
	"gatehouse/broker/project"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/store"
	"gatehouse/internal/wire"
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
	// Changes is set in an edited call, and tells the model how it differs from the one that was held.
	Changes string `json:"changes,omitempty"`
	// ArgsText is where store format 1 has the arguments. Such a call is only the line of JSON.
	ArgsText string `json:"args,omitempty"`
}

// Encode returns the call as it is stored.
func (h HeldCall) Encode() []byte { return slices.Concat(rawjson.Marshal(h), []byte("\n"), h.Args) }

// ReadCall takes room for a request's call on the context's memory lease, and reads the call from the store.
// For an edited request that is the edited call.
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

// ReadOriginal is ReadCall for the call as it was held, before any edit.
func (in *Inbox) ReadOriginal(ctx context.Context, r *approval.Request) (HeldCall, error) {
	unedited := *r
	unedited.Edit = nil
	return in.ReadCall(ctx, &unedited)
}

// readCall takes no room, so it is for a reader that has one call at a time and does not keep it.
func (in *Inbox) readCall(ctx context.Context, r *approval.Request) (HeldCall, error) {
	read := in.Queue.Call
	if r.Edit != nil {
		read = in.Queue.EditedCall
	}
	stored, err := read(ctx, r)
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

// MethodOf returns the method of a request's call, without reading that.
func MethodOf(r *approval.Request) string {
	_, name, _ := strings.Cut(r.Action, ".")
	switch name {
	case project.PromptsAction:
		return wire.GetPrompt
	case project.ResourcesAction:
		return wire.ReadResource
	}
	return wire.CallTool
}

// Peek gives visit the index and the arguments of each request in turn, for a list that shows a little of them. Visit must not
// keep them. Peek passes over those that are no longer kept, and those that would take what it reads past a few megabytes.
func (in *Inbox) Peek(ctx context.Context, requests []*approval.Request, visit func(i int, args jsontext.Value)) error {
	left := int64(8 << 20)
	for i, r := range requests {
		if r.Dropped || r.CallSize > left/2 {
			continue
		}
		held, err := in.readCall(ctx, r)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		left -= int64(len(held.Args))
		visit(i, held.Args)
	}
	return nil
}
