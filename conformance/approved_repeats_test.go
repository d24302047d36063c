package conformance

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
)

// allowsOthers lets a write to "other" run unasked, and holds the rest.
const allowsOthers = "policies: [{match: '*.send_note', action: always_run, conditions: [{arg: to, match: other}]}]"

const otherWrite = `{"to":"other"}`

// run has a call held and approved, and waits for it to end without giving anyone its outcome.
func (s *scene) run(t *testing.T, tool, args string) harness.Result {
	t.Helper()
	held := s.client.Call(tool, args).Is("pending_approval", "policy_require_approval")
	s.owner.Approve(held.ApprovalURL)
	harness.Eventually(t, "the approved call to end", func() bool {
		list := harness.Decode[struct {
			Requests []harness.Outcome `json:"requests"`
		}](t, s.client.Call("await_approval", `{}`).Text)
		for _, r := range list.Requests {
			if r.ExecutionID == held.ExecutionID {
				return r.Status != "pending" && r.Status != "running"
			}
		}
		return false
	})
	return held
}

func replayed(t *testing.T, repeat, held harness.Result) {
	t.Helper()
	equal(t, "the replay's id", repeat.Is("ok").ExecutionID, held.ExecutionID)
	if repeat.IsError || !strings.HasPrefix(repeat.Text, "gatehouse_note: This is a replay") {
		t.Errorf("want the outcome after a note, got %s", repeat)
	}
}

func notRunAgain(t *testing.T, repeat, held harness.Result, status string) {
	t.Helper()
	equal(t, "the replay's id", repeat.Is(status).ExecutionID, held.ExecutionID)
	if !repeat.IsError || repeat.Structured != nil || !strings.HasPrefix(repeat.Text, "Not run again") {
		t.Fatalf("want an error which says that it was not run again, got %s", repeat)
	}
	harness.Contains(t, repeat.Says("with the outcome "+status, "again: true").JSON, `"replay":true`)
}

func heldAfresh(t *testing.T, repeat, held harness.Result) {
	t.Helper()
	if repeat.Is("pending_approval").ExecutionID == held.ExecutionID {
		t.Errorf("want a new request, got %s", repeat)
	}
}

func TestOnThenOffThenOnLeavesTheFileOn(t *testing.T) {
	t.Parallel()
	folder, err := filepath.EvalSymlinks(t.TempDir())
	harness.Check(t, err)
	g := harness.Start(t, npmConnector(t, "filesystem", folder))
	g.Run("connectors", "show", "filesystem") // waits for the catalogue
	s := enter(g, nil)
	file := filepath.Join(folder, "switch.txt")
	for _, state := range []string{"on", "off", "on", "off"} {
		args := fmt.Sprintf(`{"path":%q,"content":%q}`, file, state)
		held := s.run(t, "filesystem__write_file", args)
		s.client.Await(held).Is("ok").Says("Successfully wrote")
		written, err := os.ReadFile(file)
		harness.Check(t, err)
		equal(t, "the file", string(written), state)
	}
}

func TestWhatARepeatOfAnApprovedCallGets(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	elsewhere := harness.Notes(t, harness.Modern)
	manifest := notesManifest(notes, "  - {slug: elsewhere, provider: mcp, url: "+elsewhere.URL+"}", allowsOthers,
		"agents: {bot: {connectors: all}}")
	s := enter(startStages(t, manifest), notes)
	secondClient := s.Connect(s.owner.Token(), harness.Legacy)
	bot := s.Connect(s.Token("--agent", "bot").Secret, harness.Modern)
	failing := func(e *harness.Exchange) { e.Reply("error", `{"code":7,"message":"no such person"}`) }

	// Each step happens after the approved call has run.
	told := func(held harness.Result) { s.client.Await(held) }
	toldElsewhere := func(held harness.Result) { s.Run("approvals", "wait", held.ExecutionID) }
	looked := func(held harness.Result) { s.owner.Open(held.ApprovalURL) }
	wrote := func(harness.Result) { s.client.Call(sendNote, otherWrite).Is("ok") }
	wroteAsSecondClient := func(harness.Result) { secondClient.Call(sendNote, otherWrite).Is("ok") }
	wroteApproved := func(held harness.Result) { s.run(t, sendNote, `{"text":"after `+held.ExecutionID+`"}`) }
	changedNothing := func(held harness.Result) {
		s.client.Call(getNote, `{}`).Is("ok")
		s.client.Call("elsewhere__send_note", otherWrite).Is("ok")
		bot.Call(sendNote, otherWrite).Is("ok")
		s.owner.Deny(hold(s.client, `{"text":"denied after `+held.ExecutionID+`"}`).ApprovalURL)
		notes.Stop()
		s.client.Call(getNote, `{}`).Is("error") // which uses up any connection that is not yet known to be dead
		s.client.Call(sendNote, otherWrite).Is("error", "connector_unavailable")
		notes.Start()
	}
	crashed := func(harness.Result) {
		s.Kill()
		s.Start()
		s.client = s.Connect(s.token, harness.Modern)
	}
	type steps []func(harness.Result)
	for id, test := range []struct {
		name   string
		answer harness.Script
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
		{"told that it is unknown, and wrote", (*harness.Exchange).HangUp, steps{told, wrote}, "unknown"},
		{"wrote before a crash", nil, steps{wrote, crashed}, "ok"},
		{"told before a crash, and wrote before another", nil, steps{told, crashed, wrote, crashed}, "new"},
	} {
		t.Log(test.name)
		args := fmt.Sprintf(`{"id":%d}`, id)
		notes.On("send_note", test.answer)
		held := s.run(t, sendNote, args)
		notes.On("send_note", nil)
		for _, step := range test.steps {
			step(held)
		}
		sent := len(notes.Calls("send_note"))
		repeat := s.client.Call(sendNote, args)
		switch test.want {
		case "outcome":
			replayed(t, repeat.Says("send_note "+args), held)
			notRunAgain(t, s.client.Call("call_connector", `{"tool":"notes.send_note","args":`+args+`}`), held, "ok")
		case "new":
			heldAfresh(t, repeat, held)
		default:
			notRunAgain(t, repeat, held, test.want)
		}
		notes.Saw(sent, "send_note")
	}

	t.Log("denied, told, and wrote")
	denied := hold(s.client, `{"text":"denied"}`)
	s.owner.Deny(denied.ApprovalURL)
	told(denied)
	wrote(denied)
	notRunAgain(t, s.client.Call(sendNote, `{"text":"denied"}`), denied, "denied")
}

func TestAWriteThatIsOutAtACrashOrAnApprovalCounts(t *testing.T) {
	t.Parallel()
	s := newScene(t, allowsOthers)
	arrived := make(chan struct{})
	release := make(chan struct{})
	s.notes.On("send_note", func(e *harness.Exchange) {
		if e.Args == otherWrite {
			close(arrived)
			<-release
		}
		e.Pass()
	})
	var slow sync.WaitGroup
	slow.Go(func() { s.client.Call(sendNote, otherWrite) })
	<-arrived
	overtaken := s.run(t, sendNote, `{"id":1}`)
	close(release)
	slow.Wait()
	notRunAgain(t, s.client.Call(sendNote, `{"id":1}`), overtaken, "ok")

	held := s.run(t, sendNote, `{"id":2}`)
	s.notes.On("send_note", func(*harness.Exchange) { s.Kill() })
	if resp, err := http.DefaultClient.Do(s.Raw(s.token, harness.Modern).CallRequest(sendNote, otherWrite)); err == nil {
		resp.Body.Close()
	}
	s.Wait()
	s.Start()
	notRunAgain(t, s.Connect(s.token, harness.Modern).Call(sendNote, `{"id":2}`), held, "ok")
}

func TestARepeatThatIsNotRunIsNoSuccessOverRESTOrOnTheCommandLine(t *testing.T) {
	t.Parallel()
	s := newScene(t, allowsOthers)
	token := s.Token("--audience", "api").Secret
	call := func(args string) harness.Response {
		return s.REST(token, "POST /v1/projects/default/calls", `{"tool":"notes.send_note","args":`+args+`}`)
	}
	held := harness.Decode[harness.Outcome](t, call(`{"id":1}`).Body)
	s.owner.Approve(held.ApprovalURL)
	equal(t, "the result's status", s.REST(token, "GET /v1/approvals/"+held.ExecutionID+"/result", "").Status, http.StatusOK)
	repeat := call(`{"id":1}`)
	equal(t, "the repeat's status", repeat.Status, http.StatusConflict)
	harness.Contains(t, repeat.Body, `"status":"ok"`, `"replay":true`, `"not_run_again":true`)
	lacks(t, "the repeat", repeat.Body, `"result"`)
	call(otherWrite)
	equal(t, "the status after another write", call(`{"id":1}`).Status, http.StatusAccepted)

	command := []string{"connectors", "call", "notes.send_note", `{"id":2}`}
	waiting := s.Command(append(command, "--wait")...)
	s.owner.Approve(waiting.Expect(`Waiting for approval: (\S+)\n`))
	equal(t, "the exit code", waiting.Wait(), 0)
	again := s.Command(command...)
	equal(t, "the repeat's exit code", again.Wait(), 5)
	equal(t, "the repeat's output", again.Stdout(), "")
	harness.Contains(t, again.Output(), "Not run again", "--again", "gatehouse approvals wait")
}

func TestRepeatsOfAHeldReadAndAHeldResource(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	wiki := harness.NewStage(t, "wiki", "http", harness.Modern)
	s := enter(startStages(t, stagesManifest([]*harness.Stage{wiki})+`  - {slug: notes, provider: mcp, url: `+notes.URL+`}
policies:
  - {match: notes.get_note, action: require_approval}
  - {match: wiki.resources.read, action: require_approval}
  - {match: notes.send_note, action: always_run}
`), notes)
	held := s.run(t, getNote, `{}`)
	replayed(t, s.client.Call(getNote, `{}`), held)
	notRunAgain(t, s.client.Call(getNote, `{}`), held, "ok")
	s.client.Call(sendNote, `{}`).Is("ok")
	heldAfresh(t, s.client.Call(getNote, `{}`), held)

	notes.On("get_note", (*harness.Exchange).HangUp)
	s.client.Await(s.run(t, getNote, `{"id":1}`)).Is("error")
	notes.Saw(2, "get_note") // one sending for each approval

	raw := s.Raw(s.token, harness.Modern)
	read := func() harness.Reply {
		return raw.Send(raw.Request("resources/read", "wiki://doc", `"uri":"wiki://doc"`))
	}
	held = harness.ParseResult(t, `{"_meta":`+string(read().Error.Data)+`}`)
	s.owner.Approve(held.ApprovalURL)
	s.client.Await(held).Is("ok")
	harness.Contains(t, string(read().Result), `"contents":[{"mimeType":"text/plain","text":"gatehouse_note: This is a replay`)
	harness.Contains(t, read().Body, `"error"`, "Not run again", `"replay":true`)
}

func TestRepeatsAcrossReplicas(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	f := harness.StartFleet(t, harness.StartRedis(t).URL, 2, notesManifest(notes, allowsOthers))
	s := enter(f.Gateway, notes)
	one := f.Replicas[0].Connect(s.token, harness.Modern)
	two := f.Replicas[1].Connect(s.token, harness.Modern)
	fifty := func() []harness.Result {
		results := make([]harness.Result, 50)
		var group sync.WaitGroup
		for i := range results {
			group.Go(func() { results[i] = []*harness.Client{one, two}[i%2].Call(sendNote, `{"id":1}`) })
		}
		group.Wait()
		return results
	}
	held := s.run(t, sendNote, `{"id":1}`)
	outcomes := 0
	for _, repeat := range fifty() {
		if !repeat.Is("ok").IsError {
			outcomes++
		}
	}
	equal(t, "the repeats that got the outcome", outcomes, 1)

	two.Call(sendNote, otherWrite).Is("ok")
	repeats := fifty()
	for _, repeat := range repeats {
		heldAfresh(t, repeat, held)
		equal(t, "the new request", repeat.ExecutionID, repeats[0].ExecutionID)
	}
	notes.Saw(2, "send_note")
}

func TestARepeatOfAPendingCallGetsItsLinkThoughARuleAllowsIt(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	f := harness.StartFleet(t, harness.StartRedis(t).URL, 2, notesManifest(notes))
	old := f.Replicas[0]
	updated := f.Replicas[1]
	token := old.Token().Secret
	held := hold(old.Connect(token, harness.Modern), `{"id":1}`)
	client := updated.Connect(token, harness.Modern)
	harness.Eventually(t, "the other replica to know the request", func() bool {
		return strings.Contains(client.Call("await_approval", `{}`).Text, held.ExecutionID)
	})
	updated.Reload(notesManifest(notes, allowAll)) // the request stays pending while the replicas differ
	equal(t, "the link", hold(client, `{"id":1}`).ApprovalURL, held.ApprovalURL)
	client.Call("call_connector", `{"tool":"notes.send_note","args":{"id":1},"again":true}`).Is("pending_approval")
	client.Call(sendNote, `{"id":2}`).Is("ok")
	notes.Saw(1, "send_note")
}
