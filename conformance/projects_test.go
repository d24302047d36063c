package conformance

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
)

// A firm is one gateway with the projects north and south. Both have a connector
// notes at the same downstream, and agents of the same names.
type firm struct {
	*harness.Gateway
	notes *harness.Downstream
}

// newFirm starts one. People at north.example are members of north,
// and its admin is admin@north.example; so for south. Those at both.example are members of both.
func newFirm(t *testing.T, lines ...string) *firm {
	t.Helper()
	notes := harness.Notes(t, harness.Modern)
	project := func(name string) string {
		return fmt.Sprintf(
			"project: {name: %s}\naccess: {admins: [user:admin@%[1]s.example], members: [domain:%[1]s.example, domain:both.example]}\n",
			name,
		) +
			notesManifest(
				notes,
				append([]string{"    auth: {type: bearer}"}, lines...)...)
	}
	g := harness.New(t, project("north"))
	g.WriteFile("south.yaml", project("south"))
	g.Flags = []string{"--manifest", filepath.Join(g.Dir, "south.yaml")}
	g.Env = append(g.Env, "TEAM=secret-of-team", "ROBOT=secret-of-robot") // for declared accounts
	return &firm{g.Start(), notes}
}

func (f *firm) agent(project, name, audience string) string {
	return f.Token("--project", project, "--agent", name, "--audience", audience).Secret
}

// sentAs returns the credential that the downstream's latest read came with.
func (f *firm) sentAs() string {
	calls := f.notes.Calls("get_note")
	return strings.TrimPrefix(calls[len(calls)-1].Header.Get("Authorization"), "Bearer ")
}

// A seat is one caller's one account in one project.
type seat struct {
	project, caller, secret string
	account                 harness.Account
	// selector picks the account. Home is set where the project is the one whose tools are published.
	selector string
	home     bool
	mcp, api string
}

// call makes the n-th read by a different way in than the last, and returns its outcome and its tag.
func (s seat) call(t *testing.T, f *firm, n int) (harness.Outcome, string) {
	tag := fmt.Sprintf("%s %s %s %d", s.project, s.caller, s.account.ConnectionID, n)
	generic := fmt.Sprintf(`"tool": "notes.get_note", "args": {"text": %q}, "account": %q`, tag, s.selector)
	var outcome harness.Outcome
	var reply string
	switch raw := f.Raw(s.mcp, harness.Eras()[n%2]); {
	case n%3 == 0:
		reply = f.REST(s.api, "POST /v1/projects/"+s.project+"/calls", "{"+generic+"}").Body
		outcome = harness.Decode[harness.Outcome](t, reply)
	case n%3 == 1 && s.home:
		result := raw.Call(getNote, fmt.Sprintf(`{"text": %q, "gatehouse_account": %q}`, tag, s.selector))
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
	people := map[string][]harness.Member{}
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
				return harness.Decode[harness.Token](
					t,
					f.REST(admin, "POST /v1/tokens", fmt.Sprintf(`{"agent": %q, "audience": %q}`, name, audience)).Body,
				).Secret
			}
			store(seat{caller: "agent:" + name, home: true, mcp: token("mcp"), api: token("api")}, admin,
				fmt.Sprintf(`"owner": "project", "label": %q, "audience": ["agent:%[1]s"]`, name))
		}
		for home, members := range people {
			for i, m := range members {
				if home == project || strings.HasSuffix(m.Email, "@both.example") {
					selector := []string{"", "me", "personal"}[i%3]
					store(
						seat{caller: "user:" + m.Email, selector: selector, home: home == project, mcp: m.MCP, api: m.API},
						m.API,
						`"owner": "me"`,
					)
				}
			}
		}
	}
	return f, seats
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
					f.Raw(s.mcp, harness.Modern).Call(
						"call_connector",
						fmt.Sprintf(
							`{"tool": "notes.get_note", "account": %q, "project": %q}`,
							next.account.ConnectionID,
							project,
						),
					).Is("denied")
				}
			}
		})
	}
	callers.Wait()

	for _, sent := range f.notes.Saw(len(seats)*rounds, "get_note") {
		tag := harness.Decode[map[string]string](t, sent.Args)["text"]
		s, _ := byTag.LoadAndDelete(tag)
		equal(t, "the credential of "+tag, sent.Header.Get("Authorization"), "Bearer "+s.(seat).secret)
	}
	recorded := 0
	for _, record := range f.Audit("call") {
		if found, ok := byID.Load(record.ExecutionID); ok {
			s := found.(seat)
			equal(t, "a record", [3]any{record.Project, record.Caller, record.Account}, [3]any{s.project, s.caller, s.account})
			recorded++
		} else {
			equal(t, "the status of another record", record.Status, "denied")
		}
	}
	equal(t, "the records", recorded, len(seats)*rounds)
}

func TestProjectsAreSealedOffFromEachOther(t *testing.T) {
	t.Parallel()
	f := newFirm(t, "agents: {bot: {connectors: all}}")
	north := f.AddMembers("north", "admin@north.example", "bo@both.example")
	admin := north[0]
	bo := north[1]
	rival := f.AddMembers("south", "admin@south.example")[0]
	ours := f.Store(admin.API, "north", "notes", `{"owner": "project", "secret": "secret-of-north"}`)
	bot := f.Connect(f.agent("north", "bot", "mcp"), harness.Modern)
	twin := f.Connect(f.agent("south", "bot", "mcp"), harness.Modern)
	twinAPI := f.agent("south", "bot", "api")

	twin.Call(getNote, selecting(ours.ConnectionID)).Is("denied", "connector_not_connected")
	twin.Call("call_connector", `{"tool": "notes.get_note", "project": "north"}`).Is("denied", "connector_not_assigned")
	equal(
		t,
		"changing north's account through south",
		f.REST(rival.API, "PATCH /v1/projects/south/connections/"+ours.ConnectionID, `{"label": "x"}`).Status,
		http.StatusNotFound,
	)
	f.Store(rival.API, "south", "notes", `{"owner": "project", "secret": "secret-of-south"}`)

	held := hold(bot, `{"text": "hello"}`)
	same := hold(twin, `{"text": "hello"}`)
	if held.ExecutionID == same.ExecutionID {
		t.Errorf("two projects' agents share the request %s", held.ExecutionID)
	}
	twin.Await(held).Is("denied")
	equal(t, "the page for the other admin", rival.Open(held.ApprovalURL).Status, http.StatusNotFound)
	for _, token := range []string{rival.API, twinAPI} {
		for _, path := range []string{"projects", "approvals", "audit/export", "tokens", "users", "projects/south/connectors"} {
			lacks(
				t,
				"south's view of "+path,
				f.REST(token, "GET /v1/"+path, "").Body,
				`"north"`,
				"north.example",
				held.ExecutionID,
				ours.ConnectionID,
			)
		}
	}
	harness.Contains(t, f.REST(admin.API, "GET /v1/audit/export", "").Body, held.ExecutionID, ours.ConnectionID)

	// One client of a member of both reaches the second project through the built-in tools.
	client := f.Connect(bo.Token("project", "north"), harness.Legacy)
	client.Call(getNote, `{}`).Is("ok")
	equal(t, "the credential at home", f.sentAs(), "secret-of-north")
	away := client.Call("call_connector", `{"tool": "notes.get_note", "project": "south"}`).Is("ok")
	equal(t, "the credential away", f.sentAs(), "secret-of-south")
	equal(t, "the record's project", f.Recorded(away, "ok").Project, "south")
	harness.Contains(t, fmt.Sprint(client.Listed()["call_connector"].InputSchema), "project")
	lacks(t, "an agent's call_connector", fmt.Sprint(bot.Listed()["call_connector"].InputSchema), "Another project")
	client.Call("list_connectors", `{"project": "south"}`).Says(`"projects":["north","south"]`, `"listed":false`)
	client.Call("search_connector_actions", `{"query": "send note", "project": "south"}`).Says("notes.send_note")
	client.Call("describe_connector_action", `{"tool": "notes.send_note", "project": "south"}`).Says("require_approval")
	client.Call("connect_connector", `{"connector": "notes", "project": "south"}`).Says("/connect/south/notes")
	here := hold(client, `{}`)
	there := client.Call("call_connector", `{"tool": "notes.send_note", "project": "south"}`).Is("pending_approval")
	lacks(
		t,
		"the list of south's requests",
		client.Call("await_approval", `{"project": "south"}`).Says(there.ExecutionID).Text,
		here.ExecutionID,
	)
	equal(t, "south's request for north's admin", admin.Open(there.ApprovalURL).Status, http.StatusNotFound)
	rival.Approve(there.ApprovalURL)
	client.Await(there).Is("ok")
	equal(t, "the approved call's credential", f.notes.Saw(1, "send_note")[0].Header.Get("Authorization"), "Bearer secret-of-south")

	// An agent's name means something in one project, so a client narrowed to it stays there.
	narrowed := f.Connect(bo.Token("project", "north", "agent", "bot"), harness.Modern)
	narrowed.Call("call_connector", `{"tool": "notes.get_note", "project": "south"}`).Is("denied", "connector_not_assigned")
	narrowed.Await(there).Is("denied")
}

func TestAudiencesNarrowConnectorsAndAccountsAndNarrowingEarnsNothing(t *testing.T) {
	t.Parallel()
	f := newFirm(t, "    audience: [domain:both.example, agent:bot]", "    accounts:",
		"      - {label: team, secret_env: TEAM, default: true}", "      - {label: robot, secret_env: ROBOT, audience: [agent:bot]}",
		"agents: {bot: {connectors: all}, other: {connectors: all}}")
	people := f.AddMembers("north", "admin@north.example", "bo@both.example", "out@north.example")
	admin := people[0]
	bo := people[1]
	out := people[2]
	inside := f.Connect(bo.MCP, harness.Modern)
	bot := f.Connect(f.agent("north", "bot", "mcp"), harness.Modern)
	ranAs := func(client *harness.Client, selector, label string) {
		t.Helper()
		equal(t, "the account", client.Call(getNote, selecting(selector)).Is("ok").Account.Label, label)
		equal(t, "the credential", f.sentAs(), "secret-of-"+label)
	}

	for _, token := range []string{out.MCP, admin.MCP, f.agent("north", "other", "mcp"), out.Token("agent", "bot"), bo.Token("project", "north", "agent", "other")} {
		client := f.Connect(token, harness.Modern)
		equal(t, "the tool outside the audience", client.Listed()[getNote], nil)
		client.Call(getNote, `{}`).Is("denied", "connector_not_assigned")
	}
	ranAs(bot, "", "team")
	ranAs(bot, "robot", "robot")
	f.Connect(
		bo.Token("project", "north", "agent", "bot"),
		harness.Modern,
	).Call(
		getNote,
		selecting("robot"),
	).Is(
		"denied",
		"connector_not_connected",
	)

	// A person's own default beside the project's is a choice to make, never a guess.
	own := f.Store(bo.API, "north", "notes", `{"owner": "me", "secret": "secret-of-personal"}`)
	ranAs(inside, "", "team")
	f.REST(bo.API, "PATCH /v1/projects/north/connections/"+own.ConnectionID, `{"default": true}`)
	inside.Call(getNote, `{}`).Is("denied", "account_required")
	ranAs(inside, "me", "personal")

	// Leaving an account's audience takes effect at once, and cancels what waits to run as it.
	night := f.Store(
		admin.API,
		"north",
		"notes",
		`{"owner": "project", "label": "night", "secret": "secret-of-night", "audience": ["user:bo@both.example"]}`,
	)
	ranAs(inside, "night", "night")
	held := hold(inside, selecting("night"))
	f.Run("connectors", "connections", "audience", night.ConnectionID, "agent:bot", "--project", "north")
	inside.Call(getNote, selecting("night")).Is("denied", "connector_not_connected")
	inside.Await(held).Is("denied", "approval_cancelled")
	ranAs(bot, "night", "night")
}

func TestAWriteThroughTheAPIOrTheCommandLineKeepsItsDigitsAndSaysWhenItIsUnknown(t *testing.T) {
	t.Parallel()
	s := newScene(t, "policy: {default_mode: allow_all}")
	token := s.Token("--audience", "api").Secret
	const args, result = `{"id":9007199254740993,"text":"\u00e9","x":1.10}`, `{"z":12345678901234567890123,"a":1.10,"s":"\u00e9"}`
	rest := func() harness.Response {
		return s.REST(token, "POST /v1/projects/default/calls", `{"tool": "notes.send_note", "args": `+args+`}`)
	}
	s.notes.On("send_note", func(e *harness.Exchange) { e.Reply("result", `{"content":[],"structuredContent":`+result+`}`) })
	harness.Contains(t, rest().Body, result)
	equal(t, "the command's output", s.Run("connectors", "call", "notes.send_note", args), result+"\n")
	for _, sent := range s.notes.Saw(2, "send_note") {
		equal(t, "the arguments", sent.Args, args)
	}

	s.notes.On("send_note", func(e *harness.Exchange) {
		e.Reply("error", `{"code":-32000,"message":"over quota","data":{"left":0}}`)
	})
	harness.Contains(t, rest().Body, `"downstream_error":{"code":-32000,"message":"over quota","data":{"left":0}}`)

	s.notes.On("send_note", func(e *harness.Exchange) { e.HangUp() })
	reply := rest()
	equal(
		t,
		"the reply",
		[2]any{reply.Status, harness.Decode[harness.Outcome](t, reply.Body).Status},
		[2]any{http.StatusFailedDependency, "unknown"},
	)
	equal(t, "the exit code", s.Command("connectors", "call", "notes.send_note").Wait(), 7)

	s.notes.On("send_note", func(e *harness.Exchange) { <-e.Gone })
	command := s.Command("connectors", "call", "notes.send_note")
	harness.Eventually(t, "the call to arrive", func() bool { return len(s.notes.Calls("send_note")) == 6 })
	s.Kill()
	equal(t, "the exit code when the server dies under a call", command.Wait(), 7)
	equal(t, "the exit code when it is dead already", s.Command("connectors", "call", "notes.send_note").Wait(), 3)
}

func TestARevokedOrReplacedCredentialLeavesNoStreamOpen(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Legacy)
	var streams sync.Map // the credential of each that is open
	notes.On("*", func(e *harness.Exchange) {
		if e.Verb == http.MethodGet {
			streams.Store(e.Header.Get("Authorization"), true)
			defer streams.Delete(e.Header.Get("Authorization"))
		}
		e.Pass()
	})
	await := func(secret string, want bool) {
		t.Helper()
		harness.Eventually(t, fmt.Sprint("a stream with ", secret, " to be open: ", want), func() bool {
			_, open := streams.Load("Bearer " + secret)
			return open == want
		})
	}
	g := harness.Start(t, notesManifest(notes, "    auth: {type: bearer}"))
	g.Credential("notes", "the-first-secret", "--owner", "me")
	await("the-first-secret", true)
	mine := g.Credential("notes", "the-second-secret", "--owner", "me")
	await("the-first-secret", false)
	await("the-second-secret", true)
	g.Run("connectors", "connections", "revoke", mine.ConnectionID)
	await("the-second-secret", false)
}
