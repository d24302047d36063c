package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// checkFindings runs `check`, which must pass, and returns "line kind actions" for each warning, and all that it printed.
func checkFindings(t *testing.T, g *harness.Gateway, flags ...string) (found []string, printed string) {
	t.Helper()
	type report struct {
		Findings []struct {
			Kind    string   `json:"kind"`
			Note    bool     `json:"note"`
			Line    int      `json:"line"`
			Actions []string `json:"actions"`
		} `json:"findings"`
	}
	printed = g.Run(append([]string{"check", "--json"}, flags...)...)
	for _, f := range gatewaytest.Decode[report](t, printed).Findings {
		if !f.Note {
			found = append(found, strings.TrimSpace(fmt.Sprintln(f.Line, f.Kind, strings.Join(f.Actions, " "))))
		}
	}
	return found, printed
}

func TestCheckUsesARunningServer(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.New(
		t,
		notesManifest(
			notes,
			"    auth: {type: bearer}",
			"    policies: [{match: send_nite, action: block}]",
			"agents: {bot: {connectors: [notes]}}",
		),
	)
	found, printed := checkFindings(t, g)
	equal(t, "the findings with no server", len(found), 0)
	gatewaytest.Contains(t, printed, "were not compared", "usable account at notes was not checked")

	g.Start().Credential("notes", "mine", "--owner", "me")
	found, printed = checkFindings(t, g)
	equal(t, "the findings with a personal account", strings.Join(found, ", "), "6 unmatched, 7 no_account")
	gatewaytest.Contains(t, printed, "nearest: notes.send_note", "those of the server")

	g.Credential("notes", "ours")
	found, _ = checkFindings(t, g)
	equal(t, "the findings with a project account", strings.Join(found, ", "), "6 unmatched")

	g.WriteFile("moved.yaml", strings.Replace(notesManifest(notes, "    auth: {type: bearer}"), notes.URL, notes.URL+"/other", 1))
	gatewaytest.Contains(t, g.Run("check", "--manifest", "moved.yaml"), "were not compared")
}

func TestCheckOnRealLists(t *testing.T) {
	t.Parallel()
	inputs := filepath.Join(testenv.Root(), "../shared/inputs")
	list, err := os.ReadFile(filepath.Join(inputs, "mcp-tools-github.json"))
	if err != nil {
		t.Skip(err)
	}
	if jsontext.Value(list).Kind() == '[' {
		list = fmt.Appendf(nil, `{"tools":%s}`, list)
	}
	github := gatewaytest.Notes(t, gatewaytest.Modern)
	github.On("tools/list", func(e *gatewaytest.Exchange) { e.Reply("result", string(list)) })
	connectors := fmt.Sprintf(`connectors:
  - {slug: github, provider: mcp, url: %q}
  - {slug: slack, provider: openapi, base_url: %[1]q, spec: "%[2]s/swagger20-slack.json"}
  - {slug: box, provider: openapi, base_url: %[1]q, spec: "%[2]s/openapi30-box.json"}
`, github.URL, inputs)
	g := harness.New(t, `policies:
  - {match: "box.*", action: always_run}
  - {match: "*.delete*", action: block}
  - {match: github.create_isue, action: block}
  - {match: slack.chat_postMessage, action: block, conditions: [{arg: channel, match: C1}]}
`+connectors)
	found, printed := checkFindings(t, g)
	for _, want := range []string{"2 unasked_write box.delete_", "3 shadowed box.delete_", "3 delete_bypass github.label_write", "4 unmatched", "5 unknown_argument"} {
		if !slices.ContainsFunc(found, func(f string) bool { return strings.HasPrefix(f, want) }) {
			t.Errorf("%q is not among %q", want, found)
		}
	}
	gatewaytest.Contains(t, printed, `"slack.chat_delete"`, "nearest: github.create_issue", `did you mean \"body.channel\"`)
	lacks(t, "the report", printed, "list_secret_scanning_alerts", "slack.pins_remove")

	const rules = `
  - {match: "*delete*", action: block}
  - {match: "*.remove_*", action: block}
  - {match: "github.*", action: block, conditions: [{arg: method, match: "delete*"}]}
  - {match: "github.*", action: block, conditions: [{arg: action, match: delete}]}
  - {match: slack.chat_postMessage, action: always_run, conditions: [{arg: body.channel, match: C1}]}
  - {match: "*.get_*", risk: read, action: always_run}
  - {match: "box.*", action: require_approval}
`
	g.WriteFile("leaky.yaml", "policies:"+rules+connectors)
	found, _ = checkFindings(t, g, "--manifest", "leaky.yaml")
	equal(t, "the count of findings for a manifest that only leaks", len(found), 2)
	gatewaytest.Contains(t, strings.Join(found, "\n"), "6 leak slack.chat_postMessage", "7 leak box.get_authorize")

	const holds = `
  - {match: slack.chat_postMessage, after: ["box.*", "github.*"], action: require_approval}
  - {match: "box.*", outside_address: true, action: require_approval}`
	g.WriteFile("sound.yaml", "policies:"+holds+rules+connectors)
	found, _ = checkFindings(t, g, "--manifest", "sound.yaml")
	equal(t, "the findings for a sound manifest", strings.Join(found, "\n"), "")
}

func TestReplay(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	changed := s.client.Call(getNote, `{"to": "secret-plan", "password": "hunter2"}`).Is("ok")
	s.client.Call(getNote, `{"to": "other"}`).Is("ok")
	s.client.Call(getNote, `{"text": "`+strings.Repeat("x", 9000)+`", "to": "secret-plan"}`).Is("ok")
	s.client.Call(getNote, `{"to": "`+strings.Repeat("x", 9000)+`"}`).Is("ok")
	hold(s.client, `{"password": "hunter2"}`)
	hold(s.client, `{"text": "hello"}`)
	s.client.Call(getNote, `{"gatehouse_account": "none"}`).Is("denied")
	s.WriteFile("new.yaml", notesManifest(s.notes, "    policies:",
		`      - {match: get_note, action: block, conditions: [{arg: to, match: "secret*"}]}`,
		`      - {match: send_note, action: block, conditions: [{arg: password, match: "h*"}]}`,
		`      - {match: send_note, action: always_run}`))
	sent := len(s.notes.Calls("get_note"))

	gatewaytest.Contains(
		t,
		s.Run("policy", "replay"),
		"7 calls: 0 decided differently, 0 cannot be told, 6 the same, 1 refused before any rule",
	)
	gatewaytest.Contains(t, s.Run("policy", "replay", "--manifest", "new.yaml", "--since", "7d"),
		"7 calls: 3 decided differently, 2 cannot be told, 1 the same", "new.yaml:6", "new.yaml:8", "was masked", "cut off")
	printed := strings.Join(strings.Fields(s.Run("policy", "replay", "--manifest", "new.yaml", "--json")), "")
	gatewaytest.Contains(t, printed, `"was":"always_run","now":"block"`, changed.ExecutionID, `"possible":["always_run","block"]`)
	gatewaytest.Contains(t, s.Run("policy", "replay", "--manifest", "new.yaml", "--since", "2999-01-01"), "0 calls")
	equal(t, "the exit code for a bad --since", s.Command("policy", "replay", "--since", "soon").Wait(), 2)
	s.notes.Saw(sent, "get_note")
	s.notes.Saw(0, "send_note")
}

func TestReplayFollowsAClearedTrail(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	fromCommandLine := func() int { return s.Command("connectors", "call", "notes.get_note").Wait() }
	equal(t, "the exit code of a first read", fromCommandLine(), 0)
	s.WriteFile("new.yaml", notesManifest(s.notes, "    policies:", `      - {match: get_note, after: notes.get_note, action: block}`))
	s.owner.Open(s.URL+"/me/tokens").Submit("clear_trail", "local")
	equal(t, "the exit code of a read after clearing", fromCommandLine(), 0)
	gatewaytest.Contains(t, s.Run("policy", "replay", "--manifest", "new.yaml"), "2 calls: 0 decided differently, 0 cannot be told")
	equal(t, "the exit code of a further read", fromCommandLine(), 0)
	gatewaytest.Contains(
		t,
		s.Run("policy", "replay", "--manifest", "new.yaml"),
		"3 calls: 1 decided differently",
		"has used notes.get_note",
	)
}
