package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

func newRemembering(t *testing.T) *Replay {
	const text = `
policies:
  - {match: hr.blocked, action: block}
  - {match: hr.held, action: require_approval}
  - {match: hr.maybe, action: block, conditions: [{arg: key, match: "x*"}]}
  - {match: web.send, after: "hr.*", within: 1h, action: require_approval}
  - {match: web.send, action: always_run}
  - {match: web.pay, action: always_run, budget: {sum: n, max: 10, every: 1h}}
  - {match: web.tick, action: always_run, budget: {max: 1000000, every: 30d, per: project}}
connectors:
  - {slug: hr, provider: mcp, url: "https://hr.example/mcp"}
  - {slug: web, provider: mcp, url: "https://web.example/mcp"}
`
	path := filepath.Join(t.TempDir(), "m.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return &Replay{
		Manifest:   m,
		Connectors: map[string]Connector{"hr": {ImplicitAccount: "none"}},
		Actions:    map[string]Action{"web.get": {}, "web.closed": {KnownAction: manifest.KnownAction{ClosedWorld: true}}},
	}
}

var start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// entry reads "MINUTE ACTION ARGS MARK...".
func entry(line string) *audit.Entry {
	words := strings.Fields(line)
	after, _ := time.ParseDuration(words[0] + "m")
	e := &audit.Entry{
		Time: start.Add(after), Kind: audit.KindCall, Caller: "user:a@x", Client: "one", Action: words[1], Arguments: []byte(words[2]),
		Risk: "read", Decision: "always_run", Status: callstatus.OK,
		ArgumentsMasked: strings.Contains(line, "[masked]"), ArgumentsCut: strings.Contains(line, "…"), ArgumentsBytes: 9000,
	}
	marks := map[string]func(){
		"other-client": func() { e.Client = "two" },
		"other-caller": func() { e.Caller = "user:b@x" },
		"public":       func() { e.Account.ConnectionID = "none" },
		"failed":       func() { e.Status = callstatus.Error },
		"limited":      func() { e.Reason = "rate_limited" },
		"cleared":      func() { e.Kind = "trail_cleared" },
		"approved": func() {
			e.ApprovedBy = []string{"user:a@x"}
			e.ApprovedAt = e.Time.Add(10 * time.Minute)
		},
	}
	for _, mark := range words[3:] {
		marks[mark]()
	}
	return e
}

func TestTrailsAndBudgetsAreRebuilt(t *testing.T) {
	const run, held, either = "always_run", "require_approval", "always_run require_approval "
	const out = ` {"page":"https://evil.test/"}`
	for name, tc := range map[string]struct{ records, want string }{
		"after a read":            {"0 hr.get {}; 59 web.send {}", held},
		"past the window":         {"0 hr.get {}; 60 web.send {}", run},
		"another client":          {"0 hr.get {} other-client; 1 web.send {}", run},
		"a read that is blocked":  {"0 hr.blocked {}; 1 web.send {}", run},
		"a read that is held":     {"0 hr.held {}; 1 web.send {}", run},
		"a read past a limit":     {"0 hr.get {} limited; 1 web.send {}", run},
		"before its approval":     {"0 hr.held {} approved; 9 web.send {}", run},
		"after its approval":      {"0 hr.held {} approved; 69 web.send {}", held},
		"a read that may run":     {`0 hr.maybe {"key":"[masked]"}; 1 web.send {}`, either + noTrail},
		"a cleared trail":         {"0 hr.get {}; 1 - {} cleared; 2 web.send {}", run},
		"another's cleared trail": {"0 hr.get {}; 1 - {} cleared other-caller; 2 web.send {}", held},

		"an outside address":    {"0 hr.get {}; 1 web.get" + out, held},
		"with no credential":    {"0 hr.get {} public; 1 web.get" + out, run},
		"a closed world":        {"0 hr.get {}; 1 web.closed" + out, run},
		"an action that's gone": {"0 hr.get {}; 1 web.gone" + out, either + noSchema},
		"a masked address":      {`0 hr.get {}; 1 web.get {"url":"[masked]"}`, either + lostAddress},
		"a cut address":         {`0 hr.get {}; 1 web.get {"url":"https://evil.test/a…"}`, held},
		"a cut text":            {`0 hr.get {}; 1 web.get {"query":"long…"}`, run},
		"masked with no trail":  {`1 web.get {"url":"[masked]"}`, run},

		"within a budget":     {`0 web.pay {"n":6}; 1 web.pay {"n":4}`, run},
		"past a budget":       {`0 web.pay {"n":6}; 1 web.pay {"n":4.5} other-client`, held},
		"another's budget":    {`0 web.pay {"n":6} other-caller; 1 web.pay {"n":5}`, run},
		"the next period":     {`0 web.pay {"n":6}; 60 web.pay {"n":5}`, run},
		"held calls are free": {`0 web.pay {"n":6}; 1 web.pay {"n":6} approved; 20 web.pay {"n":4}`, run},
		"perhaps given back":  {`0 web.pay {"n":6} failed; 1 web.pay {"n":5}`, either + noSpending},
		"a masked amount":     {`0 web.pay {"n":"[masked]"}`, either + lostAmount},
		"after a masked one":  {`0 web.pay {"n":"[masked]"}; 1 web.pay {"n":1}`, either + noSpending},
		"too much regardless": {`0 web.pay {"n":"[masked]"}; 1 web.pay {"n":11}`, held},
	} {
		r := newRemembering(t)
		var answer Answer
		for line := range strings.SplitSeq(tc.records, ";") {
			if e := entry(line); e.Kind == audit.KindCall {
				answer = r.Decide(e)
			} else {
				r.Notice(e)
			}
		}
		var got []string
		for _, d := range answer.Possible {
			got = append(got, string(d.Verdict))
		}
		if got := strings.Join(append(got, answer.Unknown...), " "); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestWhatIsRememberedStaysBounded(t *testing.T) {
	r := newRemembering(t)
	const calls = 40_000
	for i := range calls {
		e := entry(fmt.Sprint(i, " web.tick {}"))
		e.Client = fmt.Sprint(i)
		r.Decide(e)
	}
	p := r.spending.purses[purseKey{budget: r.Manifest.Rules.Budgets()[1]}]
	if len(p.groups) > exactUpTo+groupsPerPeriod || p.total.least.Compare(policy.AmountOf(calls)) != 0 {
		t.Errorf("%d groups hold %s", len(p.groups), p.total.least)
	}
	if kept := len(r.trails.byClient); kept > 16*60 {
		t.Errorf("%d trails are kept", kept)
	}
}
