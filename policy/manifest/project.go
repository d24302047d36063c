package manifest

import (
	"cmp"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"gatehouse/internal/notation"
	"gatehouse/policy"
)

const (
	defaultProject  = "default"
	defaultToolsMax = 100
	defaultRate     = 1200 // a minute, for each caller
)

var (
	rateShape = regexp.MustCompile(`^(\d{1,10})/(\d*)(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:(?:ou)?rs?)?|(d)(?:ays?)?)$`)
	hostShape = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_.-]*[a-z0-9_])?(:\d{1,5})?$`)
)

// projectKeys are the top-level keys that only the root file may have.
func projectKeys() []string {
	return []string{"project", "policy", "policies", "approvals", "access", "limits", "tools", "egress", "tests", "guardrails", "notify"}
}

// root reads the top-level keys of the manifest's own file.
func (l *loader) root(f *fields) {
	project := f.get("project").fields()
	l.m.Project = cmp.Or(
		project.get("name").name(isProjectName, "up to 128 characters, starting with a letter or digit, with no slash"),
		defaultProject,
	)
	project.refuseIndented(projectKeys()...)
	project.refuseNearMisses()

	tools := f.get("tools").optional().fields()
	l.m.ToolsMax = tools.get("max").integer(0, defaultToolsMax)
	tools.refuseIndented(projectKeys()...)
	tools.refuseNearMisses()

	approvals := f.get("approvals").fields()
	l.project.TTL = approvals.get("ttl").duration(time.Second)
	l.m.NoPasses = !approvals.get("passes").boolean(true)
	approvals.refuseUnknown()

	l.defaultMode(f.get("policy").fields())
	l.project.Rules = l.rules(f.get("policies"), l.fullPattern, "")
	l.access(f.get("access").fields())
	l.limits(f.get("limits"))
	l.egress(f.get("egress").optional().fields())
	for _, item := range f.get("tests").optional().list() {
		l.test(item)
	}
	l.guardrails(f.get("guardrails"))
	l.notify(f.get("notify"))
	l.declarations(f, l.m.Dir)
}

func isProjectName(name string) bool {
	first, _ := utf8.DecodeRuneInString(name)
	return unicode.In(first, unicode.L, unicode.N) && isVisible(name) && !strings.ContainsAny(name, `/\`)
}

// refuseIndented reports top-level keys that were indented by mistake, in a mapping where unknown keys are
// otherwise ignored.
func (f *fields) refuseIndented(keys ...string) {
	for _, key := range keys {
		f.refuse(key, "would be ignored inside "+f.key+"; move it to the top level")
	}
	f.refuse("default_mode", "would be ignored inside "+f.key+"; write `policy: {default_mode: …}` at the top level")
}

func (l *loader) defaultMode(f *fields) {
	mode := f.get("default_mode")
	if mode.given() {
		l.project.AllowAll = enum(mode, "risk", "allow_all") == "allow_all"
		l.project.ModePlace = mode.rulePlace()
	} else {
		l.m.Notes = append(l.m.Notes, "policy.default_mode is left out, so it is risk: "+
			"where no rule decides, reads run and everything else waits for approval. "+
			"To run everything instead, as Kortix does, add this line: policy: {default_mode: allow_all}")
	}
	f.refuseUnknown()
}

func (l *loader) access(f *fields) {
	const why = "cannot open a project; give it a grant under agents"
	l.m.Access.Admins = peopleOnly(f.get("admins").listOrOne(), why)
	members := f.get("members")
	if members.given() {
		// An empty list must not be nil, which means that the key is left out.
		l.m.Access.Members = append(policy.People{}, peopleOnly(members.listOrOne(), why)...)
	}
	f.refuseUnknown()
}

func (l *loader) limits(v value) {
	for _, item := range v.list() {
		item.key = "a limit"
		f := item.fields()
		limit := Limit{
			Match: pattern(f.get("match"), l.fullPattern),
			Per:   cmp.Or(enum(f.get("per"), "caller", "account", "project"), "caller"),
			Place: item.place(),
		}
		limit.Count, limit.Period = rate(f.require("rate", "600/m"))
		f.refuseUnknown()
		l.m.Limits = append(l.m.Limits, limit)
	}
	if len(l.m.Limits) == 0 {
		l.m.Limits = []Limit{{Per: "caller", Count: defaultRate, Period: time.Minute}}
	}
}

// rate reads a limit's rate, such as 600/m, as a count and a period.
func rate(v value) (int, time.Duration) {
	s := v.text()
	parts := rateShape.FindStringSubmatch(strings.ToLower(strings.ReplaceAll(s, " ", "")))
	if parts != nil {
		count, err := strconv.Atoi(parts[1])
		period, ok := notation.ParseDuration(cmp.Or(parts[2], "1") + strings.Join(parts[3:], ""))
		if err == nil && count > 0 && ok {
			return count, period
		}
	}
	if s != "" {
		v.fail("rate cannot be %q; write a count above 0, a slash and s, m, h or d, such as 600/m", s)
	}
	return 0, 0
}

func (l *loader) egress(f *fields) {
	for _, item := range f.get("allow").optional().listOrOne() {
		host := strings.ToLower(item.text())
		_, prefixErr := netip.ParsePrefix(host)
		_, addrErr := netip.ParseAddr(host)
		_, portErr := netip.ParseAddrPort(host)
		if host != "" && prefixErr != nil && addrErr != nil && portErr != nil && !hostShape.MatchString(host) {
			item.fail("an entry of egress.allow must be a host, host:port or a range such as 10.0.0.0/8; leave out any scheme, path or *")
		}
		l.m.EgressAllow = append(l.m.EgressAllow, host)
	}
	f.refuseUnknown()
}
