// Package replay decides recorded calls again under another manifest. Where the
// record lacks what a rule needs, it tries every possibility and says so if they
// differ. It is pure, and knows nothing of where records are kept.
package replay

import (
	"maps"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/guardrail"
	"gatehouse/policy/manifest"
)

// An Action is what is known today of an action that was called.
type Action struct {
	// KnownAction has the risk before risk_overrides, and Overridden the one that is in force.
	manifest.KnownAction
	Overridden policy.Risk
}

// A Connector is what is known today of a connector that was called.
type Connector struct {
	// Address is where its calls go, and ImplicitAccount is the id that a call with no credential is recorded under. Either may be "".
	Address, ImplicitAccount string
}

// A Replay decides recorded calls under Manifest. It must be given the records oldest first, because it rebuilds
// each client's trail and each budget's spending from the calls that would have run. It is not safe for concurrent use.
type Replay struct {
	Manifest *manifest.Manifest
	// Actions are keyed by full name, Connectors by slug, and People by user:EMAIL. Each may lack some.
	Connectors map[string]Connector
	Actions    map[string]Action
	People     map[string]policy.Caller

	rules     map[policy.Action]*policy.ActionRules
	trails    trails
	spending  spending
	nextSweep time.Time
}

// An Answer is what the manifest would have decided.
type Answer struct {
	// Possible holds one decision for each verdict that the record leaves open, loosest first.
	Possible []policy.Decision
	// Unknown says what kept it from being just one.
	Unknown []string
}

// The things that a record may leave unknown.
const (
	masked      = "an argument that a condition tests was masked"
	cut         = "an argument that a condition tests may have been cut off"
	digestOnly  = "the record has only the digest of its arguments"
	noDefaults  = "an argument was left out, and the action's schema is not known"
	noGroups    = "the caller's groups are not known"
	noRisk      = "the action's risk is not known"
	unscanned   = "a guardrail would have scanned arguments that were masked or cut"
	otherAction = "it was decided as another action, whose request it would send"
	noTrail     = "what the client had run before is not sure"
	noSpending  = "what had been spent of a budget is not sure"
	lostAmount  = "the amount that a budget adds up was masked or cut off"
	lostAddress = "an argument that may have been an outside address was masked or cut off"
	noSchema    = "it may have opened an outside address, and the action's definition is not known"
	tooMany     = "there are too many possibilities to try"
)

// maxGroups is how many unknown groups are tried in every combination.
const maxGroups = 6

// A trial gathers the decisions that are possible for one call, and the reasons why there may be several.
type trial struct {
	decisions map[policy.Verdict]policy.Decision
	unknown   map[string]bool
	// all has every decision, since those with one verdict may still differ in what they pay.
	all  []policy.Decision
	kept record
}

// add keeps the first decision for each verdict.
func (t *trial) add(decisions ...policy.Decision) {
	t.all = append(t.all, decisions...)
	for _, d := range decisions {
		if _, have := t.decisions[d.Verdict]; !have {
			t.decisions[d.Verdict] = d
		}
	}
}

// explainAs gives one cause in place of any of these.
func (t *trial) explainAs(cause string, symptoms ...string) {
	for _, symptom := range symptoms {
		if t.unknown[symptom] {
			delete(t.unknown, symptom)
			t.unknown[cause] = true
		}
	}
}

// giveUp makes every verdict possible.
func (t *trial) giveUp() {
	t.unknown[tooMany] = true
	t.add(
		policy.Decision{Verdict: policy.AlwaysRun},
		policy.Decision{Verdict: policy.RequireApproval},
		policy.Decision{Verdict: policy.Block},
	)
}

// Decide judges a call that has a decision on record, and remembers it for the calls that follow.
func (r *Replay) Decide(e *audit.Entry) (answer Answer) {
	r.advance(e.Time)
	t := &trial{decisions: map[policy.Verdict]policy.Decision{}, unknown: map[string]bool{}}
	slug, name, _ := strings.Cut(e.Action, ".")
	c := r.Manifest.Connector(slug)
	if c == nil || !r.admits(e) {
		t.add(policy.Decision{Verdict: policy.Block, Source: policy.SourceGrant})
	} else {
		known := r.Actions[e.Action]
		for _, risk := range risks(t, e, known) {
			a := policy.Action{Connector: slug, Name: name, Base: known.Base, Source: known.Source, Risk: risk}
			a.Risk = c.RiskOf(a)
			r.decideAs(t, e, a)
		}
		if e.Source == string(policy.SourceSameRequest) {
			t.unknown[otherAction] = true
			t.add(policy.Decision{Verdict: policy.Verdict(e.Decision), Source: policy.SourceSameRequest})
		}
	}
	r.remember(e, t)
	looserFirst := func(a, b policy.Decision) int { return a.Verdict.Rank() - b.Verdict.Rank() }
	answer.Possible = slices.SortedFunc(maps.Values(t.decisions), looserFirst)
	if len(answer.Possible) > 1 {
		if e.ArgumentsOmitted {
			t.explainAs(digestOnly, masked, cut, unscanned, lostAmount, lostAddress)
		}
		answer.Unknown = slices.Sorted(maps.Keys(t.unknown))
	}
	return answer
}

// admits reports whether the manifest lets the caller open the project, as far as is known.
func (r *Replay) admits(e *audit.Entry) bool {
	person, known := r.People[e.Caller]
	return !known || r.Manifest.Access.IsMember(&person)
}

// risks returns what the action's risk may have been before any override.
func risks(t *trial, e *audit.Entry, known Action) []policy.Risk {
	recorded := policy.Risk(e.Risk)
	switch {
	case known.Risk != "" && (recorded == "" || recorded == known.Overridden):
		return []policy.Risk{known.Risk}
	case recorded != "":
		return []policy.Risk{recorded}
	}
	t.unknown[noRisk] = true
	return policy.Risks()
}

// decideAs adds the decisions that are possible if the call was to this action, at this risk.
func (r *Replay) decideAs(t *trial, e *audit.Entry, a policy.Action) {
	blocked := r.applyGuardrails(t, e, a)
	if blocked {
		return
	}
	if r.rules[a] == nil {
		if r.rules == nil {
			r.rules = map[policy.Action]*policy.ActionRules{}
		}
		r.rules[a] = r.Manifest.Rules.For(a)
	}
	decoded, _ := rawjson.Decode(e.Arguments, maxDepth) // What does not decode counts as cut off.
	args, _ := decoded.(map[string]any)
	known, listed := r.Actions[e.Action]
	t.kept = recordOf(e, args != nil, listed)
	memory := &callMemory{replay: r, entry: e}
	doubts := doubtsOf(t, memory, t.kept)
	for _, caller := range r.callers(t, e, a) {
		in := policy.Input{Caller: &caller, Arguments: args, Defaults: known.Defaults, Memory: memory}
		decisions, all := r.rules[a].Possible(in, doubts)
		for _, d := range decisions {
			// These two holds come from the catalogue and not from rules, so a call that had one keeps it.
			if d.Verdict == policy.AlwaysRun && e.Source == string(policy.SourcePin) && r.Manifest.Connector(a.Connector).Pin {
				d = policy.Decision{Verdict: policy.RequireApproval, Source: policy.SourcePin}
			}
			if d.Verdict == policy.AlwaysRun && e.Source == string(policy.SourceRiskRose) {
				d = policy.Decision{Verdict: policy.RequireApproval, Source: policy.SourceRiskRose}
			}
			t.add(d)
		}
		if !all {
			t.giveUp()
		}
	}
}

// applyGuardrails adds a block if a guardrail on arguments may have caught something, and reports whether it
// surely did.
func (r *Replay) applyGuardrails(t *trial, e *audit.Entry, a policy.Action) bool {
	guards, _ := r.Manifest.Guardrails.For(a)
	if len(guards) == 0 {
		return false
	}
	blockBy := func(rule *guardrail.Rule) {
		t.add(policy.Decision{Verdict: policy.Block, Source: policy.SourceGuardrail, Rule: rule.Place})
	}
	for _, rule := range guards {
		for _, d := range rule.Detectors {
			if showsCatch(e, d.Kind) {
				blockBy(rule)
				return true
			}
		}
	}
	scan := guards.Scan(guardrail.Plain)
	scan.JSON(withoutMarks(e))
	if scan.Found() {
		blockBy(scan.Rule)
	} else if e.ArgumentsMasked || e.ArgumentsCut || e.ArgumentsInvalid || e.Source == string(policy.SourceGuardrail) {
		blockBy(guards[0])
		t.unknown[unscanned] = true
	}
	return scan.Found()
}

// callers returns the caller, once for each set of groups that they may have been in.
func (r *Replay) callers(t *trial, e *audit.Entry, a policy.Action) []policy.Caller {
	kind, name, _ := strings.Cut(e.Caller, ":")
	if kind == "agent" {
		return []policy.Caller{{Agent: name}}
	}
	if person, known := r.People[e.Caller]; known {
		person.Agent = e.Agent
		return []policy.Caller{person}
	}
	callers := []policy.Caller{{User: name, Email: name, Agent: e.Agent}}
	for i, group := range r.groupsAt(a) {
		t.unknown[noGroups] = true
		if i == maxGroups {
			t.giveUp()
			break
		}
		for _, without := range callers {
			without.Groups = append(slices.Clip(without.Groups), group)
			callers = append(callers, without)
		}
	}
	return callers
}

// groupsAt returns the groups that bear on a person's call to the action.
func (r *Replay) groupsAt(a policy.Action) (groups []string) {
	named := slices.Clone(r.Manifest.Connector(a.Connector).Audience)
	project, _, connector := r.Manifest.Rules.Matching(a)
	for _, rule := range slices.Concat(project, connector) {
		named = append(named, rule.Callers...)
	}
	for _, entry := range named {
		if group, ok := strings.CutPrefix(entry, "group:"); ok && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups
}
