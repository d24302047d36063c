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
	"gatehouse/server/gateway/gatewaytest"
)

// allowsOthers lets a write to "other" run unasked, and holds the rest.
const allowsOthers = "policies: [{match: '*.send_note', action: always_run, conditions: [{arg: to, match: other}]}]"

const otherWrite = `{"to":"other"}`

// run has a call held and approved, and waits for it to end without giving anyone its outcome.
func (s *scene) run(t *testing.T, tool, args string) gatewaytest.Result {
	t.Helper()
	held := s.client.Call(tool, args).Is("pending_approval", "policy_require_approval")
	s.owner.Approve(held.ApprovalURL)
	gatewaytest.Eventually(t, "the approved call to end", func() bool {
		list := gatewaytest.Decode[struct {
			Requests []gatewaytest.Outcome `json:"requests"`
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

func notRunAgain(t *testing.T, repeat, held gatewaytest.Result, status string) {
	t.Helper()
	equal(t, "the replay's id", repeat.Is(status).ExecutionID, held.ExecutionID)
	if !repeat.IsError || repeat.Structured != nil || !strings.HasPrefix(repeat.Text, "Not run again") {
		t.Fatalf("want an error which says that it was not run again, got %s", repeat)
	}
	gatewaytest.Contains(t, repeat.Says("with the outcome "+status, "again: true").JSON, `"replay":true`)
}

func TestOnThenOffThenOnLeavesTheFileOn(t *testing.T) {
	t.Parallel()
	folder, err := filepath.EvalSymlinks(t.TempDir())
	gatewaytest.Check(t, err)
	g := harness.Start(t, npmConnector(t, "filesystem", folder))
	g.Run("connectors", "show", "filesystem") // waits for the catalogue
	s := enter(g, nil)
	file := filepath.Join(folder, "switch.txt")
	for _, state := range []string{"on", "off", "on", "off"} {
		args := fmt.Sprintf(`{"path":%q,"content":%q}`, file, state)
		held := s.run(t, "filesystem__write_file", args)
		s.client.Await(held).Is("ok").Says("Successfully wrote")
		written, err := os.ReadFile(file)
		gatewaytest.Check(t, err)
		equal(t, "the file", string(written), state)
	}
}

func TestAWriteThatIsOutAtACrashOrAnApprovalCounts(t *testing.T) {
	t.Parallel()
	s := newScene(t, allowsOthers)
	arrived := make(chan struct{})
	release := make(chan struct{})
	s.notes.On("send_note", func(e *gatewaytest.Exchange) {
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
	s.notes.On("send_note", func(*gatewaytest.Exchange) { s.Kill() })
	if resp, err := http.DefaultClient.Do(s.Raw(s.token, gatewaytest.Modern).CallRequest(sendNote, otherWrite)); err == nil {
		resp.Body.Close()
	}
	s.Wait()
	s.Start()
	notRunAgain(t, s.Connect(s.token, gatewaytest.Modern).Call(sendNote, `{"id":2}`), held, "ok")
}

func TestARepeatThatIsNotRunIsNoSuccessOverRESTOrOnTheCommandLine(t *testing.T) {
	t.Parallel()
	s := newScene(t, allowsOthers)
	token := s.Token("--audience", "api").Secret
	call := func(args string) gatewaytest.Response {
		return s.REST(token, "POST /v1/projects/default/calls", `{"tool":"notes.send_note","args":`+args+`}`)
	}
	held := gatewaytest.Decode[gatewaytest.Outcome](t, call(`{"id":1}`).Body)
	s.owner.Approve(held.ApprovalURL)
	equal(t, "the result's status", s.REST(token, "GET /v1/approvals/"+held.ExecutionID+"/result", "").Status, http.StatusOK)
	repeat := call(`{"id":1}`)
	equal(t, "the repeat's status", repeat.Status, http.StatusConflict)
	gatewaytest.Contains(t, repeat.Body, `"status":"ok"`, `"replay":true`, `"not_run_again":true`)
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
	gatewaytest.Contains(t, again.Output(), "Not run again", "--again", "gatehouse approvals wait")
}
