// Package policy decides whether a call runs, waits for a person or is blocked. It does no I/O, and must not
// know of files, tokens, accounts or providers. Package manifest builds a [Project] from a file.
//
// A decision takes three steps, each more often than the one before:
//
//   - [Compile] indexes a project's rules, once for each manifest.
//   - [Rules.For] selects the rules whose patterns match an action, once for each action.
//   - [ActionRules.Decide] tries those rules on an [Input], once for each call.
//
// The project's rules are tried first, then those of the agent's policy set, then the connector's, and then
// the default. The first rule that applies decides. Where a condition cannot tell whether an argument matches,
// the stricter answer wins. Rules with memory ask the input's [Memory] what the client has run and spent.
//
// # Adding a key to rules
//
//  1. Give [Rule] a field, and read it in manifest/rule.go.
//  2. If the key needs a new fact about the call, add that to [Input], and set it wherever an Input is built.
//  3. Test it in walk.try, and count it in [Rule.Narrowed].
//  4. Teach it to all else that reasons about rules without a call: [VerdictTable],
//     lint/shadow.go and lint/writes.go. They would take the rule to apply always.
//  5. Add it to docs/gatehouse.schema.json, which a test compares with the loader, and to docs/reference/policy.md.
package policy

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Risk is how much harm an action can do.
type Risk string

// The risks, mildest first.
const (
	Read        Risk = "read"
	Write       Risk = "write"
	Destructive Risk = "destructive"
)

// Risks lists every risk, mildest first.
func Risks() []Risk { return []Risk{Read, Write, Destructive} }

// ParseRisk reads a risk in any letter case, ignoring space around it.
func ParseRisk(s string) (Risk, error) {
	r := Risk(strings.ToLower(strings.TrimSpace(s)))
	switch r {
	case Read, Write, Destructive:
		return r, nil
	}
	return "", fmt.Errorf("%q is not a risk; use read, write or destructive", s)
}

// Rank orders risks from 0 (read) to 2. An unknown risk ranks as destructive.
func (r Risk) Rank() int {
	switch r {
	case Read:
		return 0
	case Write:
		return 1
	default:
		return 2
	}
}

// Verdict is what happens to a call.
type Verdict string

// The verdicts, loosest first.
const (
	AlwaysRun       Verdict = "always_run"
	RequireApproval Verdict = "require_approval"
	Block           Verdict = "block"
)

// Rank orders verdicts from 0 (always_run) to 2. An unknown verdict ranks as block.
func (v Verdict) Rank() int {
	switch v {
	case AlwaysRun:
		return 0
	case RequireApproval:
		return 1
	default:
		return 2
	}
}

// Source is the level of the manifest that a decision came from.
type Source string

// The levels, in the order in which they are tried.
const (
	// SourceGrant blocks a connector that is outside the caller's grant or audience.
	SourceGrant Source = "grant"
	// SourceGuardrail blocks a call for what its arguments hold.
	SourceGuardrail Source = "guardrail"
	// SourceProject is a rule in the manifest's own policies.
	SourceProject Source = "project"
	// SourcePolicySet is a rule in the policy set that the agent's grant names.
	SourcePolicySet Source = "policy_set"
	// SourceConnector is a rule in the connector's policies.
	SourceConnector Source = "connector"
	// SourceReadOnly blocks all but reads at a connector that is marked read_only, before any rule is tried.
	SourceReadOnly Source = "read_only"
	// SourceSensitive holds a call that no rule decides, to a connector that is marked sensitive.
	SourceSensitive Source = "sensitive"
	// SourceDefaultMode decides whatever is left.
	SourceDefaultMode Source = "default_mode"
	// SourceSameRequest means that a rule on another action decided, because the call would send that action's request.
	SourceSameRequest Source = "same_request"
	// SourcePin holds an allowed call to a definition that nobody has accepted.
	SourcePin Source = "pin"
	// SourceRiskRose holds an allowed call to an action that has become riskier, until an admin accepts that.
	SourceRiskRose Source = "risk_rose"
	// SourcePass allows a call that the rules hold, because a person has given a pass for it.
	SourcePass Source = "pass"
)

// Place is a line of a manifest. File is relative to the manifest's folder.
type Place struct {
	File string
	Line int
	// Index tells apart rules that begin on one line. It counts those that were read before this one.
	Index int `json:",omitzero"`
}

// String returns "gatehouse.yaml:12", or "" for the zero Place.
func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Compare orders places by file, then by line, then within the line.
func (p Place) Compare(other Place) int {
	return cmp.Or(strings.Compare(p.File, other.File), cmp.Compare(p.Line, other.Line), cmp.Compare(p.Index, other.Index))
}

// Action is one thing that a connector can do.
type Action struct {
	// Connector is the connector's slug.
	Connector string
	// Name is relative to the connector: "get_issue", "prompts.get".
	Name string
	// Base is Name without its collision suffix. Empty means the same as Name.
	Base string
	// Source is the name as the connector's source spells it, or "" where that is not known.
	Source string
	Risk   Risk
}

// String returns the full name, "<slug>.<name>".
func (a Action) String() string { return a.Connector + "." + a.Name }

// suffixed reports whether the action was given a suffix because its name collides with another's.
func (a Action) suffixed() bool { return a.Base != "" && a.Base != a.Name }

// Hold is one rule's demand for approval, with the connector's and the
// project's defaults filled in.
type Hold struct {
	Rule Place
	// Approvers is empty when the requester or an admin decides.
	Approvers People
	// Needed is how many people must approve, and is at least 1.
	Needed int
	// Passkey says that each approval must be confirmed with a passkey.
	Passkey bool
	// TTL is how long the call may wait for them.
	TTL time.Duration
	// Digest changes when the rule, its approvers or its count change, and not when the rule is moved. A pass is bound to it.
	Digest string
}

// Decision is a verdict and the reason for it.
type Decision struct {
	Verdict Verdict
	Source  Source
	// Rule is where the deciding rule is written. It is zero for a default that the manifest leaves out.
	Rule        Place
	Description string
	// Unsure is set when the deciding rule could not be ruled out, rather than matched.
	Unsure bool
	// Holds must each be satisfied. It is set only for RequireApproval, and is read-only.
	Holds []Hold
	// Cause is nil unless a rule with memory, or the default on outside addresses, holds or blocks the call.
	Cause *Cause
	// Charges must be paid before the call leaves, unless a person approves it. They are read-only.
	Charges []Charge
}
