package policy

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"gatehouse/internal/intern"
)

// defaultTTL is how long a held call waits when the manifest does not say.
const defaultTTL = 24 * time.Hour

// Rule is one entry of a policies list.
type Rule struct {
	Match   *Pattern
	Verdict Verdict
	// Risks, Callers and Conditions narrow the rule when they are not empty.
	Risks      []Risk
	Callers    People
	Conditions []Condition
	// After narrows it too, to a client that has run one of these actions no longer ago than Within.
	After  []*Pattern
	Within time.Duration
	// Outside narrows it to a call that is given an outside address, from a client that has used another private connector.
	Outside bool
	// Budget is nil unless it bounds what the rule allows.
	Budget      *Budget
	Approval    Approval
	Description string
	Place       Place
	// Digest covers all that the rule says, other than its description. It stays the same when the rule is moved.
	Digest string
}

// matchesName reports whether the rule's pattern fits a name: as it is written for an allow, and also broadly otherwise.
func (r *Rule) matchesName(s subject) bool {
	if r.Verdict == AlwaysRun {
		return r.Match.match(s)
	}
	return r.Match.coversName(s)
}

// HoldsBroadly reports whether a rule that matches the action is a hold that does so only by a broad reading.
// Such a hold gives way to any later rule that asks for more, so that reading it broadly loosens nothing.
func (r *Rule) HoldsBroadly(a Action) bool {
	if r.Verdict != RequireApproval || !r.Match.ReadBroadly() || r.Match.Match(a) {
		return false
	}
	return !a.suffixed() || !r.Match.match(newSubject(a, a.Base, r.Match.relative))
}

// asksMoreThanAnyApproval reports whether the rule is stricter than a plain hold: it blocks, names approvers,
// needs several, or asks for a passkey.
func (r *Rule) asksMoreThanAnyApproval() bool {
	return r.Verdict == Block || len(r.Approval.Approvers) > 0 || r.Approval.Needed > 1 || r.Approval.Passkey
}

func (r *Rule) coversRisk(risk Risk) bool {
	return len(r.Risks) == 0 || slices.ContainsFunc(r.Risks, func(listed Risk) bool { return listed.Rank() == risk.Rank() })
}

// Approval is what a rule or a connector asks of a hold. A zero field is left to the level above.
type Approval struct {
	Approvers People
	Needed    int
	TTL       time.Duration
	// Passkey is `confirm: passkey`, which only a rule can have.
	Passkey bool
}

// Project is everything in a manifest that bears on a decision.
type Project struct {
	// Rules have patterns on full names.
	Rules []Rule
	// AllowAll is default_mode: allow_all. ModePlace is zero when the mode is left out.
	AllowAll  bool
	ModePlace Place
	// TTL is approvals.ttl, or 0.
	TTL time.Duration
	// Connectors are keyed by slug, and Grants by agent.
	Connectors map[string]*Connector
	Grants     map[string]*Grant
}

// Connector is one connector's part of the policy. Its rules have relative patterns.
type Connector struct {
	Rules      []Rule
	PolicySets map[string][]Rule
	Approval   Approval
	// Audience is empty when it is everyone.
	Audience                             People
	Disabled, Sensitive, ReadOnly        bool
	Place, SensitivePlace, ReadOnlyPlace Place
}

// Grant is what an agent may reach.
type Grant struct {
	All, Disabled bool
	Connectors    map[string]bool
	// PolicySets names the set to apply, by slug.
	PolicySets map[string]string
	Place      Place
}

// Rules is a project's compiled policy. It is safe for concurrent use.
type Rules struct {
	project    Project
	rules      *ruleList
	connectors map[string]*connectorRules
	agents     map[string]*agent
	// approvers and agentNames, which are sorted, are worked out on first use.
	approvers  func() peopleIndex[struct{}]
	agentNames func() []string
	// selected lets actions that the same rules match share one ActionRules. For makes its keys.
	selected intern.Map[ActionRules]

	budgets                       []*Budget
	shortestWindow, longestWindow time.Duration
}

// connectorRules is a connector with its rules and its policy sets indexed.
type connectorRules struct {
	*Connector
	rules *ruleList
	sets  map[string]*ruleList
	// setNames are sorted.
	setNames []string
}

type agent struct {
	*Grant
	// caller is the agent acting alone. A person who is narrowed to the agent is judged as this caller too.
	caller Caller
}

// Compile indexes a project, which must not change afterwards.
func Compile(p Project) *Rules {
	r := &Rules{project: p, rules: newRuleList(p.Rules, false), connectors: map[string]*connectorRules{}, agents: map[string]*agent{}}
	for slug, c := range p.Connectors {
		compiled := &connectorRules{Connector: c, rules: newRuleList(c.Rules, true), sets: map[string]*ruleList{}}
		for name, rules := range c.PolicySets {
			compiled.sets[name] = newRuleList(rules, true)
		}
		compiled.setNames = slices.Sorted(maps.Keys(c.PolicySets))
		r.connectors[slug] = compiled
	}
	for name, grant := range p.Grants {
		r.agents[name] = &agent{Grant: grant, caller: Caller{Agent: name}}
	}
	r.approvers = sync.OnceValue(r.findApprovers)
	r.agentNames = sync.OnceValue(func() []string { return slices.Sorted(maps.Keys(p.Grants)) })
	r.indexMemory()
	return r
}

// All yields every rule of every level, in no fixed order.
func (r *Rules) All(yield func(*Rule) bool) {
	lists := [][]Rule{r.project.Rules}
	for _, c := range r.project.Connectors {
		lists = slices.AppendSeq(append(lists, c.Rules), maps.Values(c.PolicySets))
	}
	for _, list := range lists {
		for i := range list {
			if !yield(&list[i]) {
				return
			}
		}
	}
}

// Granted reports whether the caller may reach the connector: it is enabled,
// the caller is in its audience, and it is in the grant of the caller's agent.
// Whether the caller belongs to the project at all is for Access to say.
func (r *Rules) Granted(c *Caller, slug string) bool {
	_, _, refused := r.refusal(c, slug)
	return !refused
}

// refusal says why the caller may not reach a connector, and where the manifest says so.
func (r *Rules) refusal(c *Caller, slug string) (why string, at Place, refused bool) {
	connector := r.connectors[slug]
	agent := r.agents[c.Agent]
	switch {
	case connector == nil:
		return "there is no such connector", Place{}, true
	case connector.Disabled:
		return "the connector is disabled", connector.Place, true
	case !connector.admits(c):
		return "the caller is not in the connector's audience", connector.Place, true
	case c.Agent == "":
		return "", Place{}, false
	case agent == nil:
		return "there is no such agent", Place{}, true
	case agent.Disabled:
		return "the agent is disabled", agent.Place, true
	case !agent.All && !agent.Connectors[slug]:
		return "the connector is not in the agent's grant", agent.Place, true
	case !connector.admits(&agent.caller):
		return "the agent is not in the connector's audience", connector.Place, true
	}
	return "", Place{}, false
}

func (c *Connector) admits(caller *Caller) bool {
	return len(c.Audience) == 0 || c.Audience.Includes(caller)
}

// For selects the rules that bear on an action. All pattern matching happens here, so keep the result
// for as long as the action and the Rules last. Actions that the same rules match get the same result.
func (r *Rules) For(a Action) *ActionRules {
	c := r.connectors[a.Connector]
	if c == nil {
		return &ActionRules{rules: r, slug: a.Connector}
	}
	// The key has all that the result depends on: the connector, whether the default allows, and the matching rules.
	key := strconv.AppendBool([]byte(a.Connector+" "), a.Risk == Read)
	key = r.rules.appendMatches(key, a)
	for _, name := range c.setNames {
		key = c.sets[name].appendMatches(key, a)
	}
	key = c.rules.appendMatches(key, a)
	ar := r.selected.Get(string(key))
	if ar == nil {
		ar = r.selectFor(c, a)
		r.selected.Put(string(key), ar)
	}
	return ar
}

// selectFor is For without the cache.
func (r *Rules) selectFor(c *connectorRules, a Action) *ActionRules {
	ar := &ActionRules{rules: r, slug: a.Connector}
	if c.ReadOnly && a.Risk != Read {
		block := &Rule{Verdict: Block, Place: c.ReadOnlyPlace, Description: "the connector is read-only"}
		ar.project = []step{r.step(c, SourceReadOnly, block)}
		return ar
	}
	ar.project = r.steps(c, SourceProject, r.rules, a)
	for name, set := range c.sets {
		steps := r.steps(c, SourcePolicySet, set, a)
		if steps == nil {
			continue
		}
		if ar.sets == nil {
			ar.sets = map[string][]step{}
		}
		ar.sets[name] = steps
	}
	ar.connector = append(r.steps(c, SourceConnector, c.rules, a), r.defaultSteps(c, a.Risk)...)
	return ar
}

// steps returns one level's rules that match the action, up to the first that decides every call.
func (r *Rules) steps(c *connectorRules, source Source, rules *ruleList, a Action) []step {
	var steps []step
	for _, rule := range rules.matching(a) {
		s := r.step(c, source, rule)
		s.broad = rule.HoldsBroadly(a)
		steps = append(steps, s)
		if rule.decidesEveryCall() && !s.broad {
			break // No call gets past this rule.
		}
	}
	return steps
}

// defaultSteps returns the default, whose last step decides any call that no rule has.
func (r *Rules) defaultSteps(c *connectorRules, risk Risk) []step {
	at := r.project.ModePlace
	allow := r.step(c, SourceDefaultMode, &Rule{Verdict: AlwaysRun, Place: at})
	switch {
	case c.Sensitive:
		return []step{r.step(c, SourceSensitive, &Rule{Verdict: RequireApproval, Place: c.SensitivePlace})}
	case r.project.AllowAll:
		return []step{allow}
	case risk == Read:
		return []step{r.step(c, SourceDefaultMode, outsideRule(at)), allow}
	default:
		return []step{r.step(c, SourceDefaultMode, &Rule{Verdict: RequireApproval, Place: at})}
	}
}

// step prepares a rule for a connector. A hold takes what the rule leaves out from the connector, and then
// from the project.
func (r *Rules) step(c *connectorRules, source Source, rule *Rule) step {
	s := step{rule: rule, source: source}
	if rule.Verdict == RequireApproval || rule.Budget != nil {
		approvers := rule.Approval.Approvers
		if len(approvers) == 0 {
			approvers = c.Approval.Approvers
		}
		s.holds = []Hold{{
			Rule:      rule.Place,
			Approvers: approvers,
			Needed:    cmp.Or(rule.Approval.Needed, c.Approval.Needed, 1),
			Passkey:   rule.Approval.Passkey,
			TTL:       cmp.Or(rule.Approval.TTL, c.Approval.TTL, r.project.TTL, defaultTTL),
		}}
		s.holds[0].Digest = holdDigest(source, rule, s.holds[0])
	}
	return s
}
