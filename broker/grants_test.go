package broker_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

// A firm is one gateway with the projects north and south. Both have a connector
// notes at the same downstream, and agents of the same names.
type firm struct {
	*gatewaytest.Gateway
	notes *gatewaytest.Downstream
}

// newFirm starts one. People at north.example are members of north,
// and its admin is admin@north.example; so for south. Those at both.example are members of both.
func newFirm(t *testing.T, lines ...string) *firm {
	t.Helper()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	project := func(name string) string {
		access := fmt.Sprintf("access: {admins: [user:admin@%[1]s.example], members: [domain:%[1]s.example, domain:both.example]}\n", name)
		connectors := gatewaytest.NotesManifest(notes, append([]string{"    auth: {type: bearer}"}, lines...)...)
		return "project: {name: " + name + "}\n" + access + connectors
	}
	g := gatewaytest.New(t, project("north"))
	g.WriteFile("south.yaml", project("south"))
	g.Settings.Manifests = append(g.Settings.Manifests, filepath.Join(g.Dir, "south.yaml"))
	return &firm{g.Start(), notes}
}

func (f *firm) agent(project, name, audience string) string {
	return f.Token("project", project, "agent", name, "audience", audience).Secret
}

// sentAs returns the credential that the downstream's latest read came with.
func (f *firm) sentAs() string {
	calls := f.notes.Calls("get_note")
	return strings.TrimPrefix(calls[len(calls)-1].Header.Get("Authorization"), "Bearer ")
}

// A seat is one caller's one account in one project.
type seat struct {
	project, caller, secret string
	account                 gatewaytest.Account
	// selector picks the account. Home is set where the project is the one whose tools are published.
	selector string
	home     bool
	mcp, api string
}

// call makes the n-th read by a different way in than the last, and returns its outcome and its tag.
func (s seat) call(t *testing.T, f *firm, n int) (gatewaytest.Outcome, string) {
	tag := fmt.Sprintf("%s %s %s %d", s.project, s.caller, s.account.ConnectionID, n)
	generic := fmt.Sprintf(`"tool": "notes.get_note", "args": {"text": %q}, "account": %q`, tag, s.selector)
	var outcome gatewaytest.Outcome
	var reply string
	switch raw := f.Raw(s.mcp, gatewaytest.Eras()[n%2]); {
	case n%3 == 0:
		reply = f.REST(s.api, "POST /v1/projects/"+s.project+"/calls", "{"+generic+"}").Body
		outcome = gatewaytest.Decode[gatewaytest.Outcome](t, reply)
	case n%3 == 1 && s.home:
		result := raw.Call(gatewaytest.GetNote, fmt.Sprintf(`{"text": %q, "gatehouse_account": %q}`, tag, s.selector))
		outcome = result.Outcome
		reply = result.JSON
	default:
		result := raw.Call("call_connector", fmt.Sprintf(`{%s, "project": %q}`, generic, s.project))
		outcome = result.Outcome
		reply = result.JSON
	}
	if outcome.Status != "ok" || outcome.Account != s.account || !strings.Contains(reply, tag) {
		t.Errorf("%s got %s", tag, reply)
	}
	return outcome, tag
}

// fiftyPeopleAndFiveAgents starts a firm in which every person has their own account in each of their
// projects, and every agent a shared one that only it may use. All are labelled alike where they can be.
func fiftyPeopleAndFiveAgents(t *testing.T) (*firm, []seat) {
	f := newFirm(t, "agents: {a: {connectors: all}, b: {connectors: all}, c: {connectors: all}}")
	people := map[string][]gatewaytest.Member{}
	for _, project := range []string{"north", "south"} {
		emails := []string{"admin@" + project + ".example"}
		for i := range 24 {
			emails = append(emails, fmt.Sprintf("%s%d@%s.example", project, i, []string{project, "both"}[i%2]))
		}
		people[project] = f.AddMembers(project, emails...)
	}
	var seats []seat
	for project, agents := range map[string][]string{"north": {"a", "b", "c"}, "south": {"a", "b"}} {
		store := func(s seat, token, settings string) {
			s.project = project
			s.secret = fmt.Sprintf("secret-%04d-of-%s", len(seats), project)
			s.account = f.Store(token, project, "notes", fmt.Sprintf(`{%s, "secret": %q}`, settings, s.secret))
			seats = append(seats, s)
		}
		admin := people[project][0].API
		for _, name := range agents {
			token := func(audience string) string {
				return gatewaytest.Decode[gatewaytest.Token](t,
					f.REST(admin, "POST /v1/tokens", fmt.Sprintf(`{"agent": %q, "audience": %q}`, name, audience)).Body).Secret
			}
			store(seat{caller: "agent:" + name, home: true, mcp: token("mcp"), api: token("api")}, admin,
				fmt.Sprintf(`"owner": "project", "label": %q, "audience": ["agent:%[1]s"]`, name))
		}
		for home, members := range people {
			for i, m := range members {
				if home == project || strings.HasSuffix(m.Email, "@both.example") {
					selector := []string{"", "me", "personal"}[i%3]
					store(seat{caller: "user:" + m.Email, selector: selector, home: home == project, mcp: m.MCP, api: m.API}, m.API,
						`"owner": "me"`)
				}
			}
		}
	}
	return f, seats
}

func TestNarrowedClientGetsTheStricterDecision(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    policy_sets:",
		"      odd: {policies: [{match: get_note, action: block}, {match: send_note, action: always_run}]}",
		"agents: {bot: {connectors: [notes], policy_sets: {notes: odd}}}")
	narrowed := s.Connect(s.Person.Token("agent", "bot"), gatewaytest.Modern)
	narrowed.Call(gatewaytest.GetNote, `{}`).Is("denied", "policy_block")
	gatewaytest.Hold(narrowed, `{}`)
	s.Connect(s.Token("agent", "bot").Secret, gatewaytest.Modern).Call(gatewaytest.SendNote, `{}`).Is("ok")
}

func TestAudiencesNarrowConnectorsAndAccountsAndNarrowingEarnsNothing(t *testing.T) {
	t.Parallel()
	team := gatewaytest.Variable(t, "TEAM", "secret-of-team")
	robot := gatewaytest.Variable(t, "ROBOT", "secret-of-robot")
	f := newFirm(t, "    audience: [domain:both.example, agent:bot]", "    accounts:",
		"      - {label: team, secret_env: "+team+", default: true}",
		"      - {label: robot, secret_env: "+robot+", audience: [agent:bot]}",
		"agents: {bot: {connectors: all}, other: {connectors: all}}")
	people := f.AddMembers("north", "admin@north.example", "bo@both.example", "out@north.example")
	admin := people[0]
	bo := people[1]
	out := people[2]
	inside := f.Connect(bo.MCP, gatewaytest.Modern)
	bot := f.Connect(f.agent("north", "bot", "mcp"), gatewaytest.Modern)
	ranAs := func(client *gatewaytest.Client, selector, label string) {
		t.Helper()
		gatewaytest.Equal(t, "the account", client.Call(gatewaytest.GetNote, selecting(selector)).Is("ok").Account.Label, label)
		gatewaytest.Equal(t, "the credential", f.sentAs(), "secret-of-"+label)
	}

	for _, token := range []string{
		out.MCP, admin.MCP, f.agent("north", "other", "mcp"),
		out.Token("agent", "bot"), bo.Token("project", "north", "agent", "other"),
	} {
		client := f.Connect(token, gatewaytest.Modern)
		gatewaytest.Equal(t, "the tool outside the audience", client.Listed()[gatewaytest.GetNote], nil)
		client.Call(gatewaytest.GetNote, `{}`).Is("denied", "connector_not_assigned")
	}
	ranAs(bot, "", "team")
	ranAs(bot, "robot", "robot")
	narrowed := f.Connect(bo.Token("project", "north", "agent", "bot"), gatewaytest.Modern)
	narrowed.Call(gatewaytest.GetNote, selecting("robot")).Is("denied", "connector_not_connected")

	// A person's own default beside the project's is a choice to make, never a guess.
	own := f.Store(bo.API, "north", "notes", `{"owner": "me", "secret": "secret-of-personal"}`)
	ranAs(inside, "", "team")
	f.REST(bo.API, "PATCH /v1/projects/north/connections/"+own.ConnectionID, `{"default": true}`)
	inside.Call(gatewaytest.GetNote, `{}`).Is("denied", "account_required")
	ranAs(inside, "me", "personal")

	// Leaving an account's audience takes effect at once, and cancels what waits to run as it.
	night := f.Store(admin.API, "north", "notes",
		`{"owner": "project", "label": "night", "secret": "secret-of-night", "audience": ["user:bo@both.example"]}`)
	ranAs(inside, "night", "night")
	held := gatewaytest.Hold(inside, selecting("night"))
	f.API("PATCH /v1/projects/north/connections/"+night.ConnectionID, `{"audience": ["agent:bot"]}`)
	inside.Call(gatewaytest.GetNote, selecting("night")).Is("denied", "connector_not_connected")
	inside.Await(held).Is("denied", "approval_cancelled")
	ranAs(bot, "night", "night")
}

func TestProjectsAreSealedOffFromEachOther(t *testing.T) {
	t.Parallel()
	f := newFirm(t, "agents: {bot: {connectors: all}}")
	north := f.AddMembers("north", "admin@north.example", "bo@both.example")
	admin := north[0]
	bo := north[1]
	rival := f.AddMembers("south", "admin@south.example")[0]
	ours := f.Store(admin.API, "north", "notes", `{"owner": "project", "secret": "secret-of-north"}`)
	bot := f.Connect(f.agent("north", "bot", "mcp"), gatewaytest.Modern)
	twin := f.Connect(f.agent("south", "bot", "mcp"), gatewaytest.Modern)
	twinAPI := f.agent("south", "bot", "api")

	twin.Call(gatewaytest.GetNote, selecting(ours.ConnectionID)).Is("denied", "connector_not_connected")
	twin.Call("call_connector", `{"tool": "notes.get_note", "project": "north"}`).Is("denied", "connector_not_assigned")
	gatewaytest.Equal(t, "changing north's account through south",
		f.REST(rival.API, "PATCH /v1/projects/south/connections/"+ours.ConnectionID, `{"label": "x"}`).Status, http.StatusNotFound)
	f.Store(rival.API, "south", "notes", `{"owner": "project", "secret": "secret-of-south"}`)

	held := gatewaytest.Hold(bot, `{"text": "hello"}`)
	same := gatewaytest.Hold(twin, `{"text": "hello"}`)
	if held.ExecutionID == same.ExecutionID {
		t.Errorf("two projects' agents share the request %s", held.ExecutionID)
	}
	twin.Await(held).Is("denied")
	gatewaytest.Equal(t, "the page for the other admin", rival.Open(held.ApprovalURL).Status, http.StatusNotFound)
	for _, token := range []string{rival.API, twinAPI} {
		for _, path := range []string{"projects", "approvals", "audit/export", "tokens", "users", "projects/south/connectors"} {
			gatewaytest.Lacks(t, "south's view of "+path, f.REST(token, "GET /v1/"+path, "").Body, `"north"`, "north.example",
				held.ExecutionID, ours.ConnectionID)
		}
	}
	gatewaytest.Contains(t, f.REST(admin.API, "GET /v1/audit/export", "").Body, held.ExecutionID, ours.ConnectionID)

	// One client of a member of both reaches the second project through the built-in tools.
	client := f.Connect(bo.Token("project", "north"), gatewaytest.Legacy)
	client.Call(gatewaytest.GetNote, `{}`).Is("ok")
	gatewaytest.Equal(t, "the credential at home", f.sentAs(), "secret-of-north")
	away := client.Call("call_connector", `{"tool": "notes.get_note", "project": "south"}`).Is("ok")
	gatewaytest.Equal(t, "the credential away", f.sentAs(), "secret-of-south")
	gatewaytest.Equal(t, "the record's project", f.Recorded(away, "ok").Project, "south")
	gatewaytest.Contains(t, fmt.Sprint(client.Listed()["call_connector"].InputSchema), "project")
	gatewaytest.Lacks(t, "an agent's call_connector", fmt.Sprint(bot.Listed()["call_connector"].InputSchema), "Another project")
	client.Call("list_connectors", `{"project": "south"}`).Says(`"projects":["north","south"]`, `"listed":false`)
	client.Call("search_connector_actions", `{"query": "send note", "project": "south"}`).Says("notes.send_note")
	client.Call("describe_connector_action", `{"tool": "notes.send_note", "project": "south"}`).Says("require_approval")
	client.Call("connect_connector", `{"connector": "notes", "project": "south"}`).Says("/connect/south/notes")
	here := gatewaytest.Hold(client, `{}`)
	there := client.Call("call_connector", `{"tool": "notes.send_note", "project": "south"}`).Is("pending_approval")
	gatewaytest.Lacks(t, "the list of south's requests", client.Call("await_approval", `{"project": "south"}`).Says(there.ExecutionID).Text,
		here.ExecutionID)
	gatewaytest.Equal(t, "south's request for north's admin", admin.Open(there.ApprovalURL).Status, http.StatusNotFound)
	rival.Approve(there.ApprovalURL)
	client.Await(there).Is("ok")
	gatewaytest.Equal(t, "the approved call's credential", f.notes.Saw(1, "send_note")[0].Header.Get("Authorization"),
		"Bearer secret-of-south")

	// An agent's name means something in one project, so a client narrowed to it stays there.
	narrowed := f.Connect(bo.Token("project", "north", "agent", "bot"), gatewaytest.Modern)
	narrowed.Call("call_connector", `{"tool": "notes.get_note", "project": "south"}`).Is("denied", "connector_not_assigned")
	narrowed.Await(there).Is("denied")
}

func TestFiftyPeopleAndFiveAgentsInTwoProjectsNeverRunAsEachOther(t *testing.T) {
	t.Parallel()
	const rounds = 6
	f, seats := fiftyPeopleAndFiveAgents(t)
	var byTag, byID sync.Map
	var callers sync.WaitGroup
	for i, s := range seats {
		callers.Go(func() {
			for n := range rounds {
				outcome, tag := s.call(t, f, i+n)
				byTag.Store(tag, s)
				byID.Store(outcome.ExecutionID, s)
			}
			// Naming the next seat's account, or both its account and its project, reaches nothing.
			if next := seats[(i+7)%len(seats)]; next.caller != s.caller || strings.HasPrefix(s.caller, "agent:") {
				for _, project := range []string{s.project, next.project} {
					args := fmt.Sprintf(`{"tool": "notes.get_note", "account": %q, "project": %q}`, next.account.ConnectionID, project)
					f.Raw(s.mcp, gatewaytest.Modern).Call("call_connector", args).Is("denied")
				}
			}
		})
	}
	callers.Wait()

	for _, sent := range f.notes.Saw(len(seats)*rounds, "get_note") {
		tag := gatewaytest.Decode[map[string]string](t, sent.Args)["text"]
		s, _ := byTag.LoadAndDelete(tag)
		gatewaytest.Equal(t, "the credential of "+tag, sent.Header.Get("Authorization"), "Bearer "+s.(seat).secret)
	}
	recorded := 0
	for _, record := range f.Audit("call") {
		if found, ok := byID.Load(record.ExecutionID); ok {
			s := found.(seat)
			gatewaytest.Equal(t, "a record", [3]any{record.Project, record.Caller, record.Account}, [3]any{s.project, s.caller, s.account})
			recorded++
		} else {
			gatewaytest.Equal(t, "the status of another record", record.Status, "denied")
		}
	}
	gatewaytest.Equal(t, "the records", recorded, len(seats)*rounds)
}
