package manifest

import (
	"fmt"
	"regexp"
	"slices"

	"gatehouse/policy"
)

// SetRule drafts m with a connector's rule that gives one action a verdict. Rules that have conditions, callers
// or after still come first, unless the verdict is block. An allow never replaces or goes before a rule with after, budget or confirm.
//
// The connector's actions are in known. They give the action's risk, which is otherwise taken as destructive,
// and the other actions, none of which the draft loosens.
func (m *Manifest) SetRule(slug, action string, v policy.Verdict, known ...policy.Action) (*Draft, error) {
	e := newRuleEdit(slug, action, v, known)
	return m.draftRules(e, e.apply)
}

// LiftRule drafts m without the connector's hold or block on one action, if that says nothing else.
// Whatever comes after it then decides. The arguments are as for SetRule.
func (m *Manifest) LiftRule(slug, action string, known ...policy.Action) (*Draft, error) {
	e := newRuleEdit(slug, action, policy.AlwaysRun, known)
	return m.draftRules(e, func(text string, rules []policy.OwnRule) (string, error) {
		i := slices.IndexFunc(rules, isUnconditional)
		if i < 0 || rules[i].Verdict == policy.AlwaysRun || !e.replaceable(rules[i].Rule) {
			return text, nil
		}
		if len(m.Rules.Project().Connectors[slug].Rules) == 1 {
			return setKey(text, slug, Setting{Key: e.list.key, IsDefault: true})
		}
		return removeItem(text, e.list, rules[i].Index)
	})
}

// draftRules drafts a change to a connector's file, which is given the connector's rules that can apply to the action.
func (m *Manifest) draftRules(e ruleEdit, change func(text string, rules []policy.OwnRule) (string, error)) (*Draft, error) {
	path, err := m.fileOf(e.action.Connector)
	if err != nil {
		return nil, err
	}
	return m.draft(path, func(text string) (string, error) { return change(text, m.Rules.Own(e.action)) })
}

func newRuleEdit(slug, action string, v policy.Verdict, known []policy.Action) ruleEdit {
	e := ruleEdit{action: policy.Action{Connector: slug, Name: action}, verdict: v, list: listName{slug: slug, key: "policies"}}
	for _, a := range known {
		if a.Name == action {
			e.action = a
		} else {
			e.others = append(e.others, a)
		}
	}
	return e
}

// A ruleEdit is the state of one SetRule.
type ruleEdit struct {
	action  policy.Action
	others  []policy.Action
	verdict policy.Verdict
	list    listName
}

// apply returns the text with the verdict set, by changing, moving or adding a rule. It is given the
// connector's rules that can apply to the action.
func (e ruleEdit) apply(text string, rules []policy.OwnRule) (_ string, err error) {
	var old *policy.OwnRule
	if i := slices.IndexFunc(rules, isUnconditional); i >= 0 {
		if rules[i].Verdict == e.verdict && (i == 0 || e.verdict != policy.Block) {
			return text, nil
		}
		if rule := rules[i]; e.replaceable(rule.Rule) {
			old = &rule
			rules = slices.Delete(rules, i, i+1)
		}
	}
	// The new rule goes as late as it can, so that the narrower ones come first.
	at := atEnd
	ahead := rules
	if i := slices.IndexFunc(rules, func(r policy.OwnRule) bool { return isUnconditional(r) || e.verdict == policy.Block }); i >= 0 {
		at = rules[i].Index
		ahead = rules[:i]
		if old != nil && rules[i].Verdict == e.verdict && (asksMore(rules[i].Rule) || rules[i].Budget != nil) {
			return removeItem(text, e.list, old.Index) // A rule of its own would hide that rule's approvers, or its budget.
		}
		if guard := slices.IndexFunc(rules[i:], isGuard); guard >= 0 && e.verdict == policy.AlwaysRun {
			return "", fmt.Errorf(
				"an allow for %s would go before the rule at %s, which has after, budget or confirm: edit the file by hand",
				e.action.Name,
				rules[i+guard].Place,
			)
		}
		// A call that does not fit a budget goes on to the later rules, whose block or approvers a plain hold would waive.
		stricter := slices.IndexFunc(rules[i:], isStricterThanAHold)
		if e.verdict == policy.RequireApproval && rules[i].Budget != nil && stricter >= 0 {
			return "", fmt.Errorf("a plain hold on %s would go before the stricter rule at %s: edit the file by hand",
				e.action.Name, rules[i+stricter].Place)
		}
	}
	if old != nil {
		if old.Index < at && (len(ahead) == 0 || ahead[len(ahead)-1].Index < old.Index) {
			return setField(text, e.list, old.Index, "action", string(e.verdict))
		}
		if text, err = removeItem(text, e.list, old.Index); err != nil {
			return "", err
		}
		if old.Index < at {
			at--
		}
	}
	match, err := e.pattern()
	if err != nil {
		return "", err
	}
	return insertItem(text, e.list, at, EntryRule{Match: match, Action: e.verdict})
}

func isUnconditional(r policy.OwnRule) bool { return !r.Narrowed() }

// isGuard reports whether a rule is there to contain a model, which one press of a button must not undo.
func isGuard(r policy.OwnRule) bool { return r.Remembers() || r.Outside || r.Approval.Passkey }

func isStricterThanAHold(r policy.OwnRule) bool { return r.Verdict == policy.Block || asksMore(r.Rule) }

// asksMore reports whether a rule has approval settings of its own.
func asksMore(r *policy.Rule) bool {
	return len(r.Approval.Approvers) > 0 || r.Approval.Needed > 0 || r.Approval.TTL > 0 || r.Approval.Passkey
}

// replaceable reports whether a rule says nothing but a verdict for this action alone.
func (e ruleEdit) replaceable(r *policy.Rule) bool {
	namesOneAction := r.Match.Literal() || r.Match.String() == e.exact()
	if !namesOneAction || len(r.Risks) > 0 || asksMore(r) || r.Budget != nil {
		return false
	}
	if e.verdict == policy.AlwaysRun && !r.Match.Match(e.action) {
		return false // As an allow, the pattern would no longer reach the action.
	}
	return e.alsoNamed(r.Match, r.Verdict != policy.AlwaysRun || e.verdict == policy.RequireApproval) == nil
}

// alsoNamed returns another action that a pattern matches, or nil. Holds and blocks also
// reach an action's collisions, which a new hold or a lifted block could loosen.
func (e ruleEdit) alsoNamed(p *policy.Pattern, collisions bool) *policy.Action {
	for i, a := range e.others {
		if p.Match(a) || (collisions && p.Covers(a)) {
			return &e.others[i]
		}
	}
	return nil
}

// exact is the pattern for a name that a glob cannot tell from another, as with getUser and GetUser.
func (e ruleEdit) exact() string { return "/(?-i)^" + regexp.QuoteMeta(e.action.Name) + "$/" }

var plainName = regexp.MustCompile(`^\w+$`)

// pattern returns the plainest pattern that matches the action and no other.
func (e ruleEdit) pattern() (string, error) {
	spellings := []string{e.exact()}
	if plainName.MatchString(e.action.Name) {
		spellings = []string{e.action.Name, e.exact()}
	}
	var other *policy.Action
	for _, text := range spellings {
		p, err := policy.ParseRelativePattern(e.action.Connector, text)
		if err != nil {
			return "", err
		}
		other = e.alsoNamed(p, e.verdict == policy.RequireApproval)
		if other == nil {
			return text, nil
		}
	}
	return "", fmt.Errorf("a hold on %s would also decide %s, whose name collides with it: write a rule for each by hand",
		e.action.Name, other.Name)
}
