package conformance

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// A firm is one gateway with the projects north and south. Both have a connector
// notes at the same downstream, and agents of the same names.
type firm struct {
	*harness.Gateway
	notes *gatewaytest.Downstream
}

// newFirm starts one. People at north.example are members of north,
// and its admin is admin@north.example; so for south. Those at both.example are members of both.
func newFirm(t *testing.T, lines ...string) *firm {
	t.Helper()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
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

func TestAWriteThroughTheAPIOrTheCommandLineKeepsItsDigitsAndSaysWhenItIsUnknown(t *testing.T) {
	t.Parallel()
	s := newScene(t, "policy: {default_mode: allow_all}")
	token := s.Token("--audience", "api").Secret
	const args, result = `{"id":9007199254740993,"text":"\u00e9","x":1.10}`, `{"z":12345678901234567890123,"a":1.10,"s":"\u00e9"}`
	rest := func() gatewaytest.Response {
		return s.REST(token, "POST /v1/projects/default/calls", `{"tool": "notes.send_note", "args": `+args+`}`)
	}
	s.notes.On("send_note", func(e *gatewaytest.Exchange) { e.Reply("result", `{"content":[],"structuredContent":`+result+`}`) })
	gatewaytest.Contains(t, rest().Body, result)
	equal(t, "the command's output", s.Run("connectors", "call", "notes.send_note", args), result+"\n")
	for _, sent := range s.notes.Saw(2, "send_note") {
		equal(t, "the arguments", sent.Args, args)
	}

	s.notes.On("send_note", func(e *gatewaytest.Exchange) {
		e.Reply("error", `{"code":-32000,"message":"over quota","data":{"left":0}}`)
	})
	gatewaytest.Contains(t, rest().Body, `"downstream_error":{"code":-32000,"message":"over quota","data":{"left":0}}`)

	s.notes.On("send_note", func(e *gatewaytest.Exchange) { e.HangUp() })
	reply := rest()
	equal(
		t,
		"the reply",
		[2]any{reply.Status, gatewaytest.Decode[gatewaytest.Outcome](t, reply.Body).Status},
		[2]any{http.StatusFailedDependency, "unknown"},
	)
	equal(t, "the exit code", s.Command("connectors", "call", "notes.send_note").Wait(), 7)

	s.notes.On("send_note", func(e *gatewaytest.Exchange) { <-e.Gone })
	command := s.Command("connectors", "call", "notes.send_note")
	gatewaytest.Eventually(t, "the call to arrive", func() bool { return len(s.notes.Calls("send_note")) == 6 })
	s.Kill()
	equal(t, "the exit code when the server dies under a call", command.Wait(), 7)
	equal(t, "the exit code when it is dead already", s.Command("connectors", "call", "notes.send_note").Wait(), 3)
}
