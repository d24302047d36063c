package lint

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/policy/outside"
)

// This file finds where what a client has read at a private connector can leave unasked. However
// large the manifest, it reports at most one finding for each kind of outlet.

// An outlet is a way in which an action can carry data to someone else.
type outlet int

const (
	noOutlet outlet = iota
	// opensAddress is a read that takes an address.
	opensAddress
	// sendsAnywhere is a write that takes an address or a recipient.
	sendsAnywhere
	// writesDown is any other write. Whoever can read its system sees what it wrote.
	writesDown
)

// A leak is all the outlets of one kind that run unasked, and the connectors whose data they could carry.
type leak struct {
	actions []*action
	sources map[string]bool
	// at is the first rule that lets one of them run.
	at policy.Place
	// unguarded is set if a rule with after has not been written for one of them. Otherwise its author has chosen the sources.
	unguarded bool
}

// A leakFinder is the state of one search.
type leakFinder struct {
	*linter
	leaks map[outlet]*leak
	// sourcesOf and recalled are caches: of sources by the caller's name, and of recalls by the rule.
	sourcesOf map[string][]string
	recalled  map[*policy.Rule]map[string]bool
}

// checkLeaks reports the outlets through which some caller can send private data unasked, and the rule that would hold them.
func (l *linter) checkLeaks() {
	f := leakFinder{linter: l, leaks: map[outlet]*leak{}, sourcesOf: map[string][]string{}, recalled: map[*policy.Rule]map[string]bool{}}
	for _, a := range l.actions {
		if !a.Builtin && !a.ClosedWorld {
			f.examine(a)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(f.leaks)) {
		f.reportLeak(kind, f.leaks[kind])
	}
}

// examine adds an action to the leak of its kind, if it has one.
func (f *leakFinder) examine(a *action) {
	var kind outlet
	examined := false
	for _, caller := range f.callersOf(a) {
		allow, guards, found := f.firstOpening(a, caller)
		if !found {
			continue
		}
		if !examined { // Reading a schema is slow, so it waits until the action is known to run.
			examined = true
			kind = a.outlet()
		}
		if kind == noOutlet {
			return
		}
		for _, source := range f.sources(caller) {
			// Only what sends to anyone takes a connector's data out of that same connector.
			staysHome := source == a.Connector && kind != sendsAnywhere
			if !staysHome && !f.isGuarded(kind, guards, source) {
				f.add(kind, a, source, allow, len(guards) == 0)
			}
		}
	}
}

// firstOpening returns the place of the first rule or default that lets the caller's call run wherever it leads,
// and the rules with memory that restrict every such call before that.
func (f *leakFinder) firstOpening(a *action, caller *policy.Caller) (at policy.Place, guards []*policy.Rule, found bool) {
	allowing := f.allowing(a, caller)
	i := slices.IndexFunc(allowing, func(r *rule) bool { return r != nil && !slices.ContainsFunc(r.Conditions, choosesDestination) })
	var allow *policy.Rule
	switch {
	case i >= 0:
		allow = allowing[i].Rule
		at = allow.Place
	case f.project.AllowAll && slices.Contains(allowing, nil):
		at = f.project.ModePlace
	default:
		return at, nil, false
	}
	for r := range f.tried(a, caller) {
		if r == allow {
			break
		}
		switch {
		case r.Verdict == policy.AlwaysRun:
		case r.ReadsTrail() && len(r.Conditions) == 0:
			guards = append(guards, r)
		case !r.ReadsTrail() && len(r.Conditions) == 1 && r.Conditions[0].Negate && testsDestination(r.Conditions[0]):
			return at, nil, false // Restricting all other destinations comes to the same as allowing some.
		}
	}
	return at, guards, true
}

// choosesDestination reports whether a condition makes an allow one for only some recipients or addresses.
func choosesDestination(c policy.Condition) bool { return !c.Negate && testsDestination(c) }

func testsDestination(c policy.Condition) bool {
	return c.Match != nil && c.Match.String() != "*" && slices.ContainsFunc(c.Arg, namesDestination)
}

func namesDestination(name string) bool {
	isRecipient := func(word string) bool { return isOneOf(" cc bcc recipient recipients attendees invitees ", word) }
	said := words(name)
	return outside.NamesAddress(name) || namesRecipients(name) && !slices.Contains(said, "date") || slices.ContainsFunc(said, isRecipient)
}

// outlet returns the way in which the action can carry data off.
func (a *action) outlet() outlet {
	const depth = 3
	names := namesDestination
	if a.Risk == policy.Read {
		names = outside.NamesAddress
	}
	addressed := slices.ContainsFunc(a.paths(depth), func(path policy.Path) bool { return names(path[len(path)-1]) }) ||
		a.Addresses != nil && len(a.Addresses()) > 0
	switch {
	case a.Risk == policy.Read && addressed:
		return opensAddress
	case a.Risk == policy.Read:
		return noOutlet
	case addressed:
		return sendsAnywhere
	}
	return writesDown
}

// sources returns the slugs of the private connectors at which the caller may read something.
func (f *leakFinder) sources(caller *policy.Caller) []string {
	key := fmt.Sprint(caller.Name(), caller.Groups)
	slugs, cached := f.sourcesOf[key]
	if cached {
		return slugs
	}
	for _, c := range f.manifest.Connectors {
		private, _ := c.Private(manifest.KnownConnector{Public: f.known[c.Slug].Public})
		granted := caller.Agent == "" || f.manifest.Rules.Granted(caller, c.Slug)
		isOpen := func(a *action) bool { return !a.Builtin && !a.rules.Hidden(caller) }
		readable := f.bySlug[c.Slug] == nil || slices.ContainsFunc(f.bySlug[c.Slug], isOpen)
		if private && c.Enabled && granted && readable {
			slugs = append(slugs, c.Slug)
		}
	}
	f.sourcesOf[key] = slugs
	return slugs
}

// isGuarded reports whether one of the rules restricts an outlet once its client has run anything at a connector.
func (f *leakFinder) isGuarded(kind outlet, guards []*policy.Rule, slug string) bool {
	return slices.ContainsFunc(guards, func(r *policy.Rule) bool {
		if r.Outside {
			return kind == opensAddress
		}
		return f.recallsAll(r)[slug]
	})
}

// recallsAll returns the slugs of the connectors all of whose reads make a rule's after apply.
func (f *leakFinder) recallsAll(r *policy.Rule) map[string]bool {
	if f.recalled[r] != nil {
		return f.recalled[r]
	}
	slugs := map[string]bool{}
	isMissed := func(a *action) bool {
		return a.Risk == policy.Read && !a.Builtin && !r.Recalls(policy.Step{Action: a.Action.Action})
	}
	for _, c := range f.manifest.Connectors {
		reached := r.Recalls(policy.Step{Action: policy.Action{Connector: c.Slug, Name: policy.AnyAction}})
		slugs[c.Slug] = reached && !slices.ContainsFunc(f.bySlug[c.Slug], isMissed)
	}
	f.recalled[r] = slugs
	return slugs
}

func (f *leakFinder) add(kind outlet, a *action, source string, at policy.Place, unguarded bool) {
	found := f.leaks[kind]
	if found == nil {
		found = &leak{sources: map[string]bool{}, at: at}
		f.leaks[kind] = found
	}
	if n := len(found.actions); n == 0 || found.actions[n-1] != a {
		found.actions = append(found.actions, a)
	}
	found.sources[source] = true
	found.unguarded = found.unguarded || unguarded
	if at.Compare(found.at) < 0 {
		found.at = at
	}
}

func (f *leakFinder) reportLeak(kind outlet, found *leak) {
	sources := slices.Sorted(maps.Keys(found.sources))
	outlets := names(found.actions)
	how := map[outlet]string{
		opensAddress:  "can reach an outsider unasked, in an address that it gives to",
		sendsAnywhere: "can be sent to an outsider unasked, by",
		writesDown:    "can be written unasked where others may read it, by",
	}
	message := fmt.Sprintf("what a client reads at %s %s %s", listFirst(sources), how[kind], listFirst(outlets))
	stop := `{match: "*", risk: read, outside_address: true, action: require_approval}`
	if kind != opensAddress {
		after := make([]string, len(sources))
		for i, slug := range sources {
			after[i] = strconv.Quote(slug + ".*")
		}
		stop = fmt.Sprintf("{%s, after: [%s], action: require_approval}", matchOfWrites(outlets), strings.Join(after, ", "))
	}
	f.report("leak", found.at, outlets, message, "to hold such calls, put this first in the project's policies: "+stop)
	finding := &f.findings[len(f.findings)-1]
	finding.Rule = stop
	finding.Note = kind == writesDown || !found.unguarded
}

// matchOfWrites returns the keys of a rule that covers these writes: each by name if they are few, and otherwise all writes.
func matchOfWrites(fullNames []string) string {
	const mostNamed = 6
	if len(fullNames) == 1 {
		return "match: " + strconv.Quote(fullNames[0])
	}
	if len(fullNames) > mostNamed {
		return `match: "*", risk: [write, destructive]`
	}
	quoted := make([]string, len(fullNames))
	for i, name := range fullNames {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return "match: '/^(" + strings.Join(quoted, "|") + ")$/'"
}
