package broker

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/approval"
	"gatehouse/broker/notify"
	"gatehouse/internal/rawjson"
)

// A heldCall is the sealed part of a request. It is stored as a line of JSON and then
// the arguments as they are, so that they are kept exactly and need no escapes.
type heldCall struct {
	Method string         `json:"method"`
	Args   jsontext.Value `json:"-"`
	Reason string         `json:"reason,omitempty"`
	// Shown is what notices may show of Args.
	Shown notify.Arguments `json:"shown,omitzero"`
	// ArgsText is where earlier versions put the arguments. They wrote only the line.
	ArgsText string `json:"args,omitempty"`
}

func (h heldCall) encode() []byte { return slices.Concat(rawjson.Marshal(h), []byte("\n"), h.Args) }

// heldCall reads a request's call from the store. Once that has been dropped it returns store.ErrNotFound.
func (b *Broker) heldCall(ctx context.Context, r *approval.Request) (held heldCall, err error) {
	stored, err := b.approvals.Call(ctx, r)
	if err != nil {
		return held, err
	}
	line, args, argsFollow := bytes.Cut(stored, []byte("\n"))
	if err := json.Unmarshal(line, &held); err != nil {
		return held, err
	}
	held.Args = args
	if !argsFollow {
		held.Args = jsontext.Value(held.ArgsText)
		held.ArgsText = ""
	}
	return held, nil
}
