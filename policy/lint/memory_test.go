package lint_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gatehouse/policy"
	"gatehouse/policy/lint"
	"gatehouse/policy/manifest"
)

func TestRulesWithMemory(t *testing.T) {
	const budget = "{match: git.annotate, action: always_run, budget: {max: 5, every: 1h}}\n"
	const allow = "{match: git.annotate, action: always_run}\n"
	const holdAfter = "{match: '*', risk: write, after: 'chat.*', action: require_approval}\n"
	for name, tc := range map[string]struct{ rules, git, want string }{
		"an allow below after":    {rules: holdAfter + allow},
		"a block below after":     {rules: holdAfter + "{match: git.annotate, after: 'chat.*', action: block}"},
		"an allow below a block":  {rules: "{match: git.annotate, after: 'chat.*', action: block}\n" + allow},
		"a block below a budget":  {rules: budget + "{match: git.annotate, action: block}"},
		"an allow below outside":  {rules: "{match: '*', outside_address: true, action: require_approval}\n" + allow},
		"an allow above a block":  {rules: budget + allow + "{match: 'git.a*', action: block}", want: "shadowed m.yaml:4…m.yaml:3"},
		"an allow below a budget": {rules: budget + allow, want: "shadowed m.yaml:3…lets nothing run…budget at m.yaml:2"},
		"a second budget":         {rules: budget + strings.Replace(budget, "1h", "7d", 1), want: "shadowed m.yaml:3…never used"},
		"budgets for two groups":  {rules: strings.Replace(budget, "action", "callers: group:a, action", 1) + budget},
		"a budget below an allow": {
			rules: allow,
			git:   "policies: [{match: annotate, action: always_run, budget: {max: 5, every: 1h}}]",
			want:  "shadowed…never applies…project rules are tried first",
		},
		"after below an allow": {rules: allow + holdAfter, want: "shadowed m.yaml:3…does not apply to git.annotate…move this rule"},
		"after below a budget": {rules: budget + holdAfter, want: "shadowed m.yaml:3…that fit in the budget at m.yaml:2"},
		"a shorter window": {
			rules: "{match: git.annotate, after: 'chat.*', action: block}\n" +
				"{match: git.annotate, after: 'chat.*', within: 1h, action: block}",
			want: "shadowed m.yaml:3",
		},
		"a slip in after": {
			git:  "policies: [{match: annotate, after: [chat.send, chat.sendd], action: block}]",
			want: `unmatched…"chat.sendd", in the after of…nearest: chat.send`,
		},
		"a slip in after's slug": {rules: "{match: '*', after: 'chatt.*', action: block}", want: "unmatched…did you mean chat"},
		"a sum of nothing": {
			rules: "{match: git.get_issue, action: always_run, budget: {sum: idd, max: 5, every: 1h}}",
			want:  `unknown_argument…every call is held…"id"`,
		},
		"a sum": {rules: "{match: git.get_issue, action: always_run, budget: {sum: id, max: 5, every: 1h}}"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, findings(t, strings.TrimSpace(tc.rules), tc.git, "", known()), tc.want) })
	}
}

func leaky() map[string]lint.Connector {
	return map[string]lint.Connector{
		"hr":   connector("hr", "get_salaries read", "list_teams read"),
		"web":  connector("web", `fetch read {"url":{"type":"string"}}`, `search read {"query":{"type":"string"}}`),
		"mail": connector("mail", `send write {"to":{"type":"string"}}`, `hook write {"callbackUrl":{"type":"string"}}`, "label write"),
	}
}

// leaks checks a manifest whose project has these rules.
func leaks(t *testing.T, rules []string, rest string, known map[string]lint.Connector) (*manifest.Manifest, []lint.Finding) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "m.yaml")
	text := "policies: [" + strings.Join(rules, ",\n") + `]
connectors:
  - {slug: hr, provider: mcp, url: "https://hr.example/mcp"}
  - {slug: web, provider: mcp, url: "https://web.example/mcp", auth: {type: none}}
  - {slug: mail, provider: mcp, url: "https://mail.example/mcp", auth: {type: none}}
` + rest
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return m, slices.DeleteFunc(lint.Check(m, known), func(f lint.Finding) bool { return f.Kind == "unasked_write" })
}

func TestPastingTheRuleStopsALeak(t *testing.T) {
	for name, tc := range map[string]struct{ rule, rest, want string }{
		"an allowed read":  {rule: "{match: 'web.*', action: always_run}", want: "web.fetch"},
		"an allowed write": {rule: "{match: mail.send, action: always_run}", want: "mail.send"},
		"a budget":         {rule: "{match: mail.send, action: always_run, budget: {max: 5, every: 1h}}", want: "mail.send"},
		"for one group":    {rule: "{match: mail.send, callers: group:a, action: always_run}", want: "mail.send"},
		"allow_all":        {rest: "policy: {default_mode: allow_all}", want: "web.fetch, mail.send mail.hook, mail.label"},
	} {
		t.Run(name, func(t *testing.T) {
			var rules, pasted, outlets []string
			if tc.rule != "" {
				rules = append(rules, tc.rule)
			}
			open, found := leaks(t, rules, tc.rest, leaky())
			for _, f := range found {
				outlets = append(outlets, strings.Join(f.Actions, " "))
				_, printed, _ := strings.Cut(f.String(), "policies: ")
				pasted = append(pasted, printed)
			}
			if got := strings.Join(outlets, ", "); got != tc.want {
				t.Fatalf("got %v, want leaks through %s", found, tc.want)
			}
			closed, left := leaks(t, append(pasted, rules...), tc.rest, leaky())
			if len(left) > 0 {
				t.Errorf("with %s, there is still %v", pasted, left)
			}
			for _, action := range strings.Fields(strings.Join(outlets, " ")) {
				q := manifest.Query{
					Action:  action,
					Risk:    policy.Write,
					Callers: []string{"group:a"},
					Args:    map[string]any{"url": "https://x.test"},
				}
				if action == "web.fetch" {
					q.Risk = policy.Read
				}
				clean, _ := closed.Explain(q, nil)
				q.After = []string{"hr.get_salaries"}
				before, _ := open.Explain(q, nil)
				after, _ := closed.Explain(q, nil)
				if before.Decision != policy.AlwaysRun || after.Decision != policy.RequireApproval || clean.Decision != policy.AlwaysRun {
					t.Errorf("%s: %s before, %s after, and %s with an empty trail", action, before.Decision, after.Decision, clean.Decision)
				}
			}
		})
	}
}

func TestWhatIsNoLeak(t *testing.T) {
	const fetch = "{match: web.fetch, action: always_run}"
	public := leaky()
	public["hr"] = lint.Connector{Actions: public["hr"].Actions, Public: true}
	closed := leaky()
	closed["web"].Actions[0].ClosedWorld = true
	for name, tc := range map[string]struct {
		rules []string
		known map[string]lint.Connector
	}{
		"the default":       {known: leaky()},
		"a search":          {[]string{"{match: web.search, action: always_run}"}, leaky()},
		"chosen recipients": {[]string{"{match: mail.send, action: always_run, conditions: [{arg: to, match: '*@a.example'}]}"}, leaky()},
		"a blocked source":  {[]string{"{match: 'hr.*', action: block}", fetch}, leaky()},
		"a block after":     {[]string{"{match: 'web.*', after: 'hr.*', action: block}", fetch}, leaky()},
		"no credential":     {[]string{fetch}, public},
		"a closed world":    {[]string{fetch}, closed},
	} {
		if _, found := leaks(t, tc.rules, "", tc.known); len(found) > 0 {
			t.Errorf("%s: %v", name, found)
		}
	}
	_, found := leaks(t, []string{"{match: 'web.*', after: 'hr.get_*', action: block}", fetch}, "", leaky())
	if len(found) != 1 || !found[0].Note {
		t.Errorf("a rule on some of a connector's reads leaves %v, want one note", found)
	}
}
