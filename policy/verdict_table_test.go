package policy

import (
	"fmt"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func TestAVerdictTableAgreesWithEachActionsOwnDecision(t *testing.T) {
	relative := func(text string) (*Pattern, error) { return ParseRelativePattern("app", text) }
	callers := []*Caller{
		{User: "1", Email: "Ann@x.test"}, {User: "2", Email: "bo@y.test", Groups: []string{"G", "h"}}, {Agent: "bot"}, {Agent: "plain"},
	}
	draw := func(t *rapid.T, parse func(string) (*Pattern, error)) []Rule {
		rules := make([]Rule, rapid.IntRange(0, 6).Draw(t, ""))
		for i := range rules {
			rules[i] = Rule{
				Match:   must(parse(oneOf(t, "*", "app.send*", "*.mail*", "app.*.mail*", "/Get/", "app.get_1*", "*_2"))),
				Verdict: oneOf(t, AlwaysRun, RequireApproval, RequireApproval, Block),
				Risks:   oneOf(t, nil, nil, []Risk{Write}),
				Callers: oneOf(t, nil, nil, People{"group:g", "group:h"}, People{"agent:bot"}, People{"user:ann@x.test", "domain:y.test"}),
			}
			rules[i].Conditions = oneOf(t, nil, nil, nil, []Condition{matching("to", "x")})
			rules[i].Approval.Needed = oneOf(t, 0, 0, 2)
		}
		return rules
	}
	broad := 0
	examples := rapid.Custom(func(t *rapid.T) *Rules {
		sets := map[string][]Rule{"set": draw(t, relative), "unused": draw(t, relative)}
		return Compile(Project{
			Rules: draw(t, ParsePattern), AllowAll: rapid.Bool().Draw(t, ""),
			Connectors: map[string]*Connector{"app": {Rules: draw(t, relative), PolicySets: sets}},
			Grants:     map[string]*Grant{"bot": {All: true, PolicySets: map[string]string{"app": "set"}}, "plain": {All: true}},
		})
	})
	for seed := range 200 {
		rules := examples.Example(seed)
		var actions []*ActionRules
		for n := range 70 {
			a := Action{Connector: "app", Name: fmt.Sprint([]string{"send_mail_", "get_", "mail_"}[n%3], n), Risk: []Risk{Read, Write}[n%2]}
			ar := rules.For(a)
			if unshared := rules.selectFor(rules.connectors["app"], a); !sameSteps(ar, unshared) {
				t.Fatalf("seed %d: %s shares the rules of an action that others match", seed, a)
			}
			if n%17 == 0 {
				a.Risk = Read
				ar = ar.And(rules.For(a))
			}
			for _, s := range ar.project {
				if s.broad {
					broad++
				}
			}
			actions = append(actions, ar)
		}
		table := rules.Table("app", actions)
		for _, c := range callers {
			verdicts := table.For(c)
			for i, ar := range actions {
				want, _ := ar.Usual(c)
				if verdicts.Of(i) != want.Verdict {
					t.Fatalf("seed %d, %s, action %d: got %s, want %s", seed, c.Name(), i, verdicts.Of(i), want.Verdict)
				}
			}
		}
	}
	if broad == 0 {
		t.Error("no example had a broad hold")
	}
}

func TestAVerdictTableReadsOnlyTheCallersOwnRules(t *testing.T) {
	project := Project{Connectors: map[string]*Connector{"app": {}}, Grants: map[string]*Grant{}}
	for n := range 500 {
		name := fmt.Sprint("bot", n)
		project.Grants[name] = &Grant{All: true}
		project.Rules = append(project.Rules, Rule{Match: must(ParsePattern("*")), Verdict: Block, Callers: People{"agent:" + name}})
	}
	rules := Compile(project)
	get := rules.For(Action{Connector: "app", Name: "get", Risk: Read})
	if list := rules.For(Action{Connector: "app", Name: "list", Risk: Read}); list != get {
		t.Error("two actions that the same rules match have a copy of them each")
	}
	table := rules.Table("app", []*ActionRules{get})
	if own := table.rulesOf(&Caller{Agent: "bot7"}); len(own) != 1 {
		t.Errorf("it reads %d rules", len(own))
	}
}

func sameSteps(a, b *ActionRules) bool {
	return reflect.DeepEqual([]any{a.project, a.sets, a.connector}, []any{b.project, b.sets, b.connector})
}
