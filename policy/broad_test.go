package policy

import "testing"

func TestARestrictionIsReadBroadlyAndAnAllowIsNot(t *testing.T) {
	for _, tc := range []struct {
		pattern, action string
		relative        bool
		covered         bool
	}{
		{pattern: "*.*.delete*", action: "desk.delete_note", covered: true},
		{pattern: "*.*.delete*", action: "desk.deleteNote", covered: true},
		{pattern: "*.*.delete*", action: "desk.noteDelete", covered: true},
		{pattern: "*.*.delete*", action: "desk.undelete_note"},
		{pattern: "*.*.*.delete", action: "desk.delete", covered: true},
		{pattern: "*.*.*", action: "desk.ping", covered: true},
		{pattern: "desk.*.delete*", action: "desk.delete_note", covered: true},
		{pattern: "desk.*.delete*", action: "crm.delete_note"},
		{pattern: "desk.delete_note.*", action: "desk.delete_note", covered: true},
		{pattern: "desk.notes.*.delete", action: "desk.notes_delete", covered: true},
		{pattern: "desk.notes.*", action: "desk.notesets"},
		{pattern: "desk.issues/create", action: "desk.issues_create", covered: true},
		{pattern: "desk__delete*", action: "desk.delete_note", covered: true},
		{pattern: ".*delete.*", action: "desk.delete_note", covered: true},
		{pattern: "delete*", action: "desk.delete_note", covered: true},
		{pattern: "cr*", action: "desk.create_note"},
		{pattern: "*.delete*", action: "desk.delete_note", relative: true, covered: true},
		{pattern: "desk.*.delete*", action: "desk.delete_note", relative: true, covered: true},
		{pattern: "desk__delete_note", action: "desk.delete_note", relative: true, covered: true},
		{pattern: "crm.delete*", action: "desk.delete_note", relative: true},
	} {
		a := action(tc.action)
		p := must(ParseRelativePattern(a.Connector, tc.pattern))
		if !tc.relative {
			p = must(ParsePattern(tc.pattern))
			p.SetSlugs([]string{"desk", "crm"})
		}
		rules := []Rule{{Match: p, Verdict: AlwaysRun}, {Match: p, Verdict: Block}}
		found := newRuleList(rules, tc.relative).matching(a)
		if covered := len(found) > 0; covered != tc.covered || p.Covers(a) != tc.covered {
			t.Errorf("%q covers %s: %v, want %v", tc.pattern, tc.action, covered, tc.covered)
		}
		if len(found) > 0 && found[0].Verdict == AlwaysRun {
			t.Errorf("%q allows %s", tc.pattern, tc.action)
		}
	}
}

func TestABroadHoldLoosensNothing(t *testing.T) {
	hold := Rule{Match: must(ParsePattern("*.*.delete*")), Verdict: RequireApproval, Approval: Approval{Approvers: People{"group:a"}}}
	for name, tc := range map[string]struct {
		later Rule
		want  Verdict
		holds int
	}{
		"an allow":              {Rule{Verdict: AlwaysRun}, RequireApproval, 1},
		"a plain hold":          {Rule{Verdict: RequireApproval}, RequireApproval, 1},
		"a hold with approvers": {Rule{Verdict: RequireApproval, Approval: Approval{Approvers: People{"group:b"}}}, RequireApproval, 2},
		"a block":               {Rule{Verdict: Block}, Block, 0},
	} {
		tc.later.Match = must(ParseRelativePattern("desk", "*"))
		rules := Compile(Project{Rules: []Rule{hold}, Connectors: map[string]*Connector{"desk": {Rules: []Rule{tc.later}}}})
		d := rules.For(action("desk.delete_note")).Decide(Input{Caller: &Caller{User: "ada"}})
		if d.Verdict != tc.want || len(d.Holds) != tc.holds {
			t.Errorf("above %s: %s with %d holds, want %s with %d", name, d.Verdict, len(d.Holds), tc.want, tc.holds)
		}
	}
}
