package broker_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

// allowsOthers lets a write to "other" run unasked, and holds the rest.
const allowsOthers = "policies: [{match: '*.send_note', action: always_run, conditions: [{arg: to, match: other}]}]"

const otherWrite = `{"to":"other"}`

func replayed(t *testing.T, repeat, held gatewaytest.Result) {
	t.Helper()
	gatewaytest.Equal(t, "the replay's id", repeat.Is("ok").ExecutionID, held.ExecutionID)
	if repeat.IsError || !strings.HasPrefix(repeat.Text, "gatehouse_note: This is a replay") {
		t.Errorf("want the outcome after a note, got %s", repeat)
	}
}

func heldAfresh(t *testing.T, repeat, held gatewaytest.Result) {
	t.Helper()
	if repeat.Is("pending_approval").ExecutionID == held.ExecutionID {
		t.Errorf("want a new request, got %s", repeat)
	}
}

func TestSameCallReplaysItsOutcomeUnlessAskedAgain(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	held := gatewaytest.Hold(s.Client, `{"id":1}`)
	s.Person.Approve(held.ApprovalURL)
	s.Client.Await(held).Is("ok").Says(`send_note {"id":1}`)
	s.Client.Await(held).Is("ok").Says(`send_note {"id":1}`)
	gatewaytest.Equal(t, "the replay's id",
		s.Client.Call(gatewaytest.SendNote, `{"id":1}`).Is("ok").Says("Not run again", "replay").ExecutionID, held.ExecutionID)
	s.Client.Call("call_connector", `{"tool":"notes.send_note","args":{"id":1}}`).Is("ok").Says("replay")
	s.Notes.Saw(1, "send_note")

	const again = `{"tool":"notes.send_note","args":{"id":1},"again":true}`
	second := s.Client.Call("call_connector", again).Is("pending_approval")
	gatewaytest.Equal(t, "again gives a new link", second.ApprovalURL != held.ApprovalURL, true)
	gatewaytest.Equal(t, "the link for again while one is pending", s.Client.Call("call_connector", again).ApprovalURL, second.ApprovalURL)
	s.Client.Call("await_approval", `{}`).Is("ok").Says(held.ExecutionID, second.ExecutionID)
	s.Person.Approve(second.ApprovalURL)
	s.Client.Await(second).Is("ok")
	s.Notes.Saw(2, "send_note")
}

func TestWhatARepeatOfAnApprovedCallGets(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	elsewhere := gatewaytest.Notes(t, gatewaytest.Modern)
	manifest := gatewaytest.NotesManifest(notes, "  - {slug: elsewhere, provider: mcp, url: "+elsewhere.URL+"}", allowsOthers,
		"agents: {bot: {connectors: all}}")
	s := gatewaytest.Enter(gatewaytest.StartLoaded(t, manifest), notes)
	secondClient := s.Connect(s.Person.Token(), gatewaytest.Legacy)
	bot := s.Connect(s.Token("agent", "bot").Secret, gatewaytest.Modern)
	failing := func(e *gatewaytest.Exchange) { e.Reply("error", `{"code":7,"message":"no such person"}`) }

	// Each step happens after the approved call has run.
	told := func(held gatewaytest.Result) { s.Client.Await(held) }
	toldElsewhere := func(held gatewaytest.Result) { s.API("GET /v1/approvals/"+held.ExecutionID+"/result", "") }
	looked := func(held gatewaytest.Result) { s.Person.Open(held.ApprovalURL) }
	wrote := func(gatewaytest.Result) { s.Client.Call(gatewaytest.SendNote, otherWrite).Is("ok") }
	wroteAsSecondClient := func(gatewaytest.Result) { secondClient.Call(gatewaytest.SendNote, otherWrite).Is("ok") }
	wroteApproved := func(held gatewaytest.Result) {
		runApproved(t, s, gatewaytest.SendNote, `{"text":"after `+held.ExecutionID+`"}`)
	}
	changedNothing := func(held gatewaytest.Result) {
		s.Client.Call(gatewaytest.GetNote, `{}`).Is("ok")
		s.Client.Call("elsewhere__send_note", otherWrite).Is("ok")
		bot.Call(gatewaytest.SendNote, otherWrite).Is("ok")
		s.Person.Deny(gatewaytest.Hold(s.Client, `{"text":"denied after `+held.ExecutionID+`"}`).ApprovalURL)
		notes.Stop()
		s.Client.Call(gatewaytest.GetNote, `{}`).Is("error") // which uses up any connection that is not yet known to be dead
		s.Client.Call(gatewaytest.SendNote, otherWrite).Is("error", "connector_unavailable")
		notes.Start()
	}
	restarted := func(gatewaytest.Result) {
		s.Restart()
		s.Client = s.Connect(s.AccessToken, gatewaytest.Modern)
	}
	type steps []func(gatewaytest.Result)
	for id, test := range []struct {
		name   string
		answer gatewaytest.Script
		steps  steps
		// want is "outcome", "new", or the status of a call that is not run again.
		want string
	}{
		{"nothing happened", nil, nil, "outcome"},
		{"a person looked, and nothing changed", nil, steps{looked, changedNothing}, "outcome"},
		{"told", nil, steps{told}, "ok"},
		{"told, and nothing changed", nil, steps{told, changedNothing}, "ok"},
		{"told through another client", nil, steps{toldElsewhere}, "ok"},
		{"wrote", nil, steps{wrote}, "ok"},
		{"wrote through another client", nil, steps{wroteAsSecondClient}, "ok"},
		{"wrote, and was then told", nil, steps{wrote, wrote, wrote, told}, "ok"},
		{"told through another client, and wrote", nil, steps{toldElsewhere, wrote}, "ok"},
		{"told, and wrote", nil, steps{told, wrote}, "new"},
		{"told, and wrote through another client", nil, steps{told, wroteAsSecondClient}, "new"},
		{"told, and wrote with approval", nil, steps{told, wroteApproved}, "new"},
		{"wrote, was told, and wrote", nil, steps{wrote, wrote, told, wrote}, "new"},
		{"told of an error", failing, steps{told}, "error"},
		{"told of an error, and wrote", failing, steps{told, wrote}, "new"},
		{"told that it is unknown, and wrote", (*gatewaytest.Exchange).HangUp, steps{told, wrote}, "unknown"},
		{"wrote before a restart", nil, steps{wrote, restarted}, "ok"},
		{"told before a restart, and wrote before another", nil, steps{told, restarted, wrote, restarted}, "new"},
	} {
		t.Log(test.name)
		args := fmt.Sprintf(`{"id":%d}`, id)
		notes.On("send_note", test.answer)
		held := runApproved(t, s, gatewaytest.SendNote, args)
		notes.On("send_note", nil)
		for _, step := range test.steps {
			step(held)
		}
		sent := len(notes.Calls("send_note"))
		repeat := s.Client.Call(gatewaytest.SendNote, args)
		switch test.want {
		case "outcome":
			replayed(t, repeat.Says("send_note "+args), held)
			notRunAgain(t, s.Client.Call("call_connector", `{"tool":"notes.send_note","args":`+args+`}`), held, "ok")
		case "new":
			heldAfresh(t, repeat, held)
		default:
			notRunAgain(t, repeat, held, test.want)
		}
		notes.Saw(sent, "send_note")
	}

	t.Log("denied, told, and wrote")
	denied := gatewaytest.Hold(s.Client, `{"text":"denied"}`)
	s.Person.Deny(denied.ApprovalURL)
	told(denied)
	wrote(denied)
	notRunAgain(t, s.Client.Call(gatewaytest.SendNote, `{"text":"denied"}`), denied, "denied")
}

func TestRepeatsOfAHeldReadAndAHeldResource(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	wiki := gatewaytest.NewStage(t, "wiki", "http", gatewaytest.Modern)
	manifest := gatewaytest.StagesManifest([]*gatewaytest.Stage{wiki}) + `  - {slug: notes, provider: mcp, url: ` + notes.URL + `}
policies:
  - {match: notes.get_note, action: require_approval}
  - {match: wiki.resources.read, action: require_approval}
  - {match: notes.send_note, action: always_run}
`
	s := gatewaytest.Enter(gatewaytest.StartLoaded(t, manifest), notes)
	held := runApproved(t, s, gatewaytest.GetNote, `{}`)
	replayed(t, s.Client.Call(gatewaytest.GetNote, `{}`), held)
	notRunAgain(t, s.Client.Call(gatewaytest.GetNote, `{}`), held, "ok")
	s.Client.Call(gatewaytest.SendNote, `{}`).Is("ok")
	heldAfresh(t, s.Client.Call(gatewaytest.GetNote, `{}`), held)

	notes.On("get_note", (*gatewaytest.Exchange).HangUp)
	s.Client.Await(runApproved(t, s, gatewaytest.GetNote, `{"id":1}`)).Is("error")
	notes.Saw(2, "get_note") // one sending for each approval

	raw := s.Raw(s.AccessToken, gatewaytest.Modern)
	read := func() gatewaytest.Reply {
		return raw.Send(raw.Request("resources/read", "wiki://doc", `"uri":"wiki://doc"`))
	}
	held = gatewaytest.ParseResult(t, `{"_meta":`+string(read().Error.Data)+`}`)
	s.Person.Approve(held.ApprovalURL)
	s.Client.Await(held).Is("ok")
	gatewaytest.Contains(t, string(read().Result), `"contents":[{"mimeType":"text/plain","text":"gatehouse_note: This is a replay`)
	gatewaytest.Contains(t, read().Body, `"error"`, "Not run again", `"replay":true`)
}

func TestRateLimitsDoNotRefuseARepeat(t *testing.T) {
	t.Parallel()
	for name, rate := range map[string]string{"long": "1/24h", "short": "1/50m"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			limits := "limits: [{match: notes.send_note, per: project, rate: " + rate + "}," +
				" {match: notes.delete_note, rate: " + rate + "}]"
			s := gatewaytest.NewScene(t, limits)
			held := gatewaytest.Hold(s.Client, `{"id":1}`)
			gatewaytest.Equal(t, "the link", gatewaytest.Hold(s.Client, `{"id":1}`).ApprovalURL, held.ApprovalURL)
			s.Person.Approve(held.ApprovalURL)
			s.Client.Await(held).Is("ok")
			notRunAgain(t, s.Client.Call(gatewaytest.SendNote, `{"id":1}`), held, "ok")
			s.Client.Call(gatewaytest.SendNote, `{"id":2}`).Is("denied", "rate_limited")
			s.Client.Call("call_connector", `{"tool":"notes.send_note","args":{"id":1},"again":true}`).Is("denied", "rate_limited")

			denied := s.Client.Call(gatewaytest.DeleteNote, `{}`).Is("pending_approval")
			s.Person.Deny(denied.ApprovalURL)
			notRunAgain(t, s.Client.Call(gatewaytest.DeleteNote, `{}`), denied, "denied")

			s.Reload(gatewaytest.NotesManifest(s.Notes, limits, gatewaytest.AllowAll))
			notRunAgain(t, s.Client.Call(gatewaytest.SendNote, `{"id":1}`), held, "ok")
			s.Notes.Saw(1, "send_note")
		})
	}
}

func TestARefusalBeforeTheRepeatIsFoundNamesTheCallThatRan(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes), func(s *gateway.Settings) { s.MaxCalls = 4 })
	s := gatewaytest.Enter(g, notes)
	held := runApproved(t, s, gatewaytest.SendNote, `{"id":1}`)

	arrived := make(chan struct{})
	release := make(chan struct{})
	notes.On("tools/call", func(e *gatewaytest.Exchange) {
		close(arrived)
		<-release
		e.Pass()
	})
	var slow sync.WaitGroup
	slow.Go(func() { s.Client.Call(gatewaytest.GetNote, `{}`) })
	<-arrived
	raw := s.Raw(s.AccessToken, gatewaytest.Modern)
	busy := raw.Send(raw.CallRequest(gatewaytest.SendNote, `{"id":1}`)).Body
	close(release)
	slow.Wait()
	gatewaytest.Contains(t, busy, "too_many_calls", "Nothing was sent now", held.ExecutionID)

	s.Reload(gatewaytest.NotesManifest(notes, "    auth: {type: bearer}"))
	s.Client.Call(gatewaytest.SendNote, `{"id":1}`).Is("denied", "connector_not_connected").Says("Nothing was sent now", held.ExecutionID)
	gatewaytest.Lacks(t, "another action's refusal", s.Client.Call(gatewaytest.DeleteNote, `{}`).Text, held.ExecutionID)
}
