package health

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"gatehouse/tools"
)

// Any connector may have actions that work for anyone, and few say which. So a refusal
// is ended only by the success of an action that is known to need the credential.

// maxRefused is how many refused actions a record remembers.
const maxRefused = 64

// actionDigest stands for the call's action, prompt or resource. The name itself may be a downstream's text, and so is not stored.
func actionDigest(call *tools.Invocation) string {
	name := call.Params.Text("name") + call.Params.Text("uri")
	if call.Action != nil {
		name = call.Action.Name
	}
	sum := sha256.Sum256([]byte(call.Method + " " + name))
	return hex.EncodeToString(sum[:8])
}

// endedBy reports whether the success of a call shows that the record's fault is over.
func (r *record) endedBy(call *tools.Invocation) bool {
	switch {
	case needsNoCredential(call) && r.Fault != refusedOpenCall:
		return false
	case !r.Fault.isRefusal():
		return true // The login could not be renewed, and now a call has been given a token.
	case call.Action != nil && call.Catalogue.Learned.NeedsCredential(call.Action):
		return true
	}
	return slices.Contains(r.Refused, actionDigest(call))
}

// mergedWith returns r with what still holds of an older record, which may be empty:
// when the same fault began, and which actions have been refused.
func (r *record) mergedWith(older record) record {
	next := *r
	if older.Settings != r.Settings {
		return next
	}
	if older.Revision == r.Revision && older.Fault == r.Fault {
		next.Since = older.Since
	}
	others := slices.DeleteFunc(slices.Clone(older.Refused), func(digest string) bool { return slices.Contains(r.Refused, digest) })
	all := slices.Concat(others, r.Refused)
	next.Refused = all[max(len(all)-maxRefused, 0):]
	return next
}

// remedy says how a call's refusal ends, as the last part of a sentence. It is "" for other faults.
func (r *record) remedy() string {
	if r.Fault != refusedCall && r.Fault != refusedOpenCall {
		return ""
	}
	action := "the refused action"
	if r.Action != "" {
		action = r.Action
	}
	return "; this clears when a call to " + action + " succeeds, or the credential is set again"
}
