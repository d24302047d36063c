package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/broker/judge"
	"gatehouse/broker/notify"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/policy/guardrail"
)

// The note on an edit names at most maxChanges arguments, and gives maxChangedValue bytes of each one's new value.
const (
	maxChanges      = 20
	maxChangedValue = 1000
)

// An editedCall is an approver's version of a held call, which has passed every check.
type editedCall struct {
	approval.Edit
	call *call
	// stored is the encoded inbox.HeldCall.
	stored []byte
}

// checkEdit validates and judges a held call with other arguments, as if its client had sent those. The call itself has been checked.
// It returns nil if the arguments come to the same call. Its errors are for the approver, and leave the request pending.
func (c *call) checkEdit(ctx context.Context, person *policy.Caller, args jsontext.Value) (*editedCall, error) {
	edited := c.broker.newHeldCall(c.held)
	edited.caller = c.caller
	edited.args = judge.NewArguments(args, c.broker.opts.MaxDepth)
	refusal := edited.resolve(ctx)
	if refusal == nil {
		refusal = edited.judge()
	}
	if refusal != nil {
		return nil, editRefused(edited.whyEditIsRefused(refusal))
	}
	demands, _ := approval.Demands(edited.decision)
	if !approval.OneDecides(demands) {
		return nil, editRefused(
			"the edited call would need approvals that you cannot give alone. Deny it with a note that asks for the change",
		)
	}
	if approval.NeedsPasskey(demands) && !c.held.NeedsPasskey() {
		return nil, editRefused("the edited call would need a passkey. Deny it with a note that asks for the change")
	}
	if edited.action.Risk.Rank() > c.held.Risk.Rank() {
		return nil, editRefused(
			"the edit would make the call " + string(edited.action.Risk) + ". Deny it with a note that asks for the change",
		)
	}
	fingerprint := edited.fingerprint()
	if fingerprint == c.held.Fingerprint && edited.partDigest() == c.partDigest() {
		return nil, nil
	}

	stored := inbox.HeldCall{
		Method:  edited.Method,
		Args:    edited.args.JSON,
		Reason:  c.Reason,
		Shown:   notify.MaskArguments(edited.args.JSON, edited),
		Changes: edited.describeChanges(c.args.Parsed),
	}.Encode()
	edit := approval.Edit{
		By:          person.Name(),
		Fingerprint: fingerprint,
		Demands:     demands,
		Likeness:    approval.LikenessOf(c.broker.Key, edited.args.Own()),
		Size:        int64(len(stored)),
	}
	return &editedCall{Edit: edit, call: edited, stored: stored}, nil
}

func editRefused(why string) error {
	return errkind.Errorf(errkind.ErrInvalid, "Nothing was sent, and the request is still waiting: %s.", strings.TrimSuffix(why, "."))
}

// whyEditIsRefused words for an approver a refusal that was written for a model.
func (c *call) whyEditIsRefused(refusal *Result) string {
	switch refusal.Reason {
	case ReasonInvalid:
		return "the edited arguments are not valid: " + refusal.whyInvalid
	case ReasonBlock:
		return "the rule at " + c.decision.Rule.String() + " blocks the edited call"
	case ReasonGuardrail:
		return "the guardrail at " + c.decision.Rule.String() + " blocks what the edited arguments hold"
	case ReasonNoApprover:
		return "the edited call would need approvers who cannot approve it"
	}
	return "the edited call cannot be checked just now. Try again"
}

// describeChanges lists the top-level arguments that differ, each with its new value.
func (c *call) describeChanges(before rawjson.Node) string {
	old := map[string][]byte{}
	for name, value := range before.Members() {
		old[name] = canonical(value)
	}
	var changes []string
	for name, value := range c.args.Parsed.Members() {
		now := canonical(value)
		if !bytes.Equal(now, old[name]) {
			changes = append(changes, fmt.Sprintf("%.80q is now %s", name, excerpt(c.forModel(now), c.forModel(old[name]))))
		}
		delete(old, name)
	}
	for name := range before.Members() {
		if old[name] != nil {
			changes = append(changes, fmt.Sprintf("%.80q was removed", name))
		}
	}
	if len(changes) > maxChanges {
		changes = append(changes[:maxChanges], fmt.Sprintf("%d more arguments changed", len(changes)-maxChanges))
	}
	return strings.Join(changes, "; ")
}

// forModel returns a JSON text that an approver wrote, less what the call's result would not be allowed to show.
func (c *call) forModel(value []byte) string {
	if len(value) == 0 {
		return ""
	}
	if guards := c.action.ResultGuards; len(guards) > 0 {
		value = guards.Scan(guardrail.Named).JSON(value)
	}
	return audit.MaskText(string(value), len(value)+maxChangedValue, c)
}

// excerpt returns a text, or if that is long, the part of it where it begins to differ from another.
func excerpt(text, other string) string {
	const lead = 100
	same := 0
	for same < min(len(text), len(other)) && text[same] == other[same] {
		same++
	}
	if len(text) > maxChangedValue && same > lead {
		text = "…" + strings.ToValidUTF8(text[same-lead:], "")
	}
	return rawjson.Cut(text, maxChangedValue)
}

func canonical(value rawjson.Node) []byte {
	var text bytes.Buffer
	_ = value.WriteCanonical(&text) // A buffer takes every write.
	return text.Bytes()
}

// noteEdit tells the model, before all else in the result of an edited request, that the call was not the one that it made.
func (b *Broker) noteEdit(ctx context.Context, r *approval.Request, result *Result) error {
	held, err := b.Inbox.ReadCall(ctx, r)
	if errors.Is(err, store.ErrNotFound) {
		held.Changes = "the new arguments are no longer kept"
	} else if err != nil {
		return err
	}
	result.Edited = true
	result.addNote(fmt.Sprintf("%s edited the arguments before approving, so this is the outcome of the edited call: %s.",
		r.Edit.By, held.Changes))
	return nil
}
