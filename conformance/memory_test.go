package conformance

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
)

// bulkSize is the size of a result of which a cramped gateway has room for one in each caller's share.
const bulkSize = 7_000_000

// A cramped gateway has little memory. Its notes answer with a bulky result if they are asked for the id 1, and with the
// same as an event stream for the id 2. Writes run unasked, except delete_note.
type cramped struct {
	*harness.Gateway
	t       *testing.T
	notes   *harness.Downstream
	metrics string
}

func newCramped(t *testing.T, connectors ...string) *cramped {
	c := &cramped{t: t, notes: harness.Notes(t, harness.Modern), metrics: harness.Address(t)}
	bulk := `{"content":[{"type":"text","text":"` + strings.Repeat("x", bulkSize) + `"}]}`
	answer := func(e *harness.Exchange) {
		reply := `{"jsonrpc":"2.0","id":` + e.ID + `,"result":` + bulk + `}`
		switch e.Args {
		case `{"id":1}`:
			e.Writer.Header().Set("Content-Type", "application/json")
			e.Writer.Header().Set("Content-Length", strconv.Itoa(len(reply)))
			fmt.Fprint(e.Writer, reply)
		case `{"id":2}`:
			e.Writer.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(e.Writer, "data: ", reply, "\n\n")
		default:
			e.Pass()
		}
	}
	for _, tool := range []string{"get_note", "send_note", "delete_note"} {
		c.notes.On(tool, answer)
	}
	c.Gateway = harness.Start(t, notesManifest(c.notes, strings.Join(connectors, ""),
		"  - {slug: hasty, provider: mcp, timeout: 2s, url: "+c.notes.URL+"}",
		"agents: {a: {connectors: all}, b: {connectors: all}}",
		"policies: [{match: '*.delete_note', action: require_approval}, {match: '*', action: always_run}]",
	), "--max-memory", "184MiB", "--max-result", "7MiB", "--max-request", "1MiB", "--metrics-listen", c.metrics)
	return c
}

func (c *cramped) agent(name string) *harness.Raw {
	return c.Raw(c.Token("--agent", name).Secret, harness.Modern)
}

// stall fills its caller's share with a result that is not read, until hangUp is called.
func (c *cramped) stall(req *http.Request) (hangUp func()) {
	c.t.Helper()
	status, hangUp := harness.Stall(c.t, req)
	equal(c.t, "the status of the reply that is not read", status, http.StatusOK)
	return hangUp
}

// allIsGivenBack waits until nothing is held but an older client's session.
func (c *cramped) allIsGivenBack() {
	c.t.Helper()
	gauge := regexp.MustCompile(`(?m)^gatehouse_memory_held_bytes (.*)$`)
	c.Until("all memory is given back", func() bool {
		text := harness.Do(c.t, harness.NewRequest(c.t, http.MethodGet, "http://"+c.metrics+"/metrics", "")).Body
		return harness.Decode[float64](c.t, gauge.FindStringSubmatch(text)[1]) <= 2<<10
	})
}

func isBulky(t *testing.T, r harness.Result) {
	t.Helper()
	equal(t, "the status", r.Status, "ok")
	equal(t, "the size of the result", strings.Count(r.Text, "xxxxxxxxxx"), bulkSize/10)
}

func asksToRetry(t *testing.T, reply harness.Response, says ...string) {
	t.Helper()
	equal(t, "the status", reply.Status, http.StatusTooManyRequests)
	equal(t, "Retry-After", reply.Header.Get("Retry-After"), "2")
	harness.Contains(t, reply.Body, append(says, "too_many_calls")...)
	lacks(t, "the refusal of a call that was sent", reply.Body, "Not run", "denied")
}

func TestUnreadResultFillsOnlyItsCallersShare(t *testing.T) {
	t.Parallel()
	c := newCramped(t)
	a := c.agent("a")
	b := c.agent("b")
	overREST := c.Token("--agent", "a", "--audience", "api").Secret
	hangUp := c.stall(a.CallRequest(getNote, `{"id":1}`))

	var refused, waiting sync.WaitGroup
	for _, args := range []string{`{"id":1}`, `{"id":2}`} {
		refused.Go(func() { asksToRetry(t, a.Send(a.CallRequest(getNote, args)).Response, "It only reads") })
		waiting.Go(func() { isBulky(t, a.Call(sendNote, args)) })
	}
	refused.Go(func() {
		asksToRetry(t, c.REST(overREST, "POST /v1/projects/default/calls", `{"tool":"notes.get_note","args":{"id":1}}`))
	})
	// A write whose time runs out while its result waits is never said not to have run.
	refused.Go(func() { a.Call("hasty__send_note", `{"id":2}`).Is("unknown").Says("no room", "do not send it again") })
	a.Call(getNote, `{}`).Is("ok")
	isBulky(t, b.Call(getNote, `{"id":1}`))
	refused.Wait()

	hangUp()
	waiting.Wait()
	c.notes.Saw(3, "send_note")
	c.allIsGivenBack()
}

func TestStoredResultIsKeptWhileThereIsNoRoomToGiveIt(t *testing.T) {
	t.Parallel()
	c := newCramped(t)
	owner := c.Owner()
	client := c.Raw(owner.Token(), harness.Modern)
	token := c.Token("--audience", "api").Secret
	held := client.Call(deleteNote, `{"id":1}`).Is("pending_approval")
	owner.Approve(held.ApprovalURL)
	c.Recorded(held, "ok")
	c.allIsGivenBack()

	hangUp := c.stall(client.CallRequest(getNote, `{"id":1}`))
	await := fmt.Sprintf(`{"execution_id":%q}`, held.ExecutionID)
	says := []string{`"status":"ok"`, "Do not send it again"}
	var refused sync.WaitGroup
	refused.Go(func() { asksToRetry(t, c.REST(token, "GET /v1/approvals/"+held.ExecutionID+"/result", ""), says...) })
	refused.Go(func() { asksToRetry(t, client.Send(client.CallRequest("await_approval", await)).Response, says...) })
	refused.Go(func() { asksToRetry(t, client.Send(client.CallRequest(deleteNote, `{"id":1}`)).Response, says...) })
	refused.Wait()

	hangUp()
	c.allIsGivenBack()
	isBulky(t, client.Call(deleteNote, `{"id":1}`)) // The refusals did not count as giving the outcome.
	c.notes.Saw(1, "delete_note")
}

func TestBatchLargerThanAShareComesBackWhole(t *testing.T) {
	t.Parallel()
	c := newCramped(t)
	client := c.Raw(c.Token("--agent", "a").Secret, harness.Legacy)
	client.Header.Set("Mcp-Protocol-Version", "2025-03-26")
	messages := []string{`{"jsonrpc":"2.0","id":"ping","method":"ping"}`}
	for id := range 4 {
		messages = append(messages, fmt.Sprintf(
			`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"id":%d}}}`, id, sendNote, 1+id%2))
	}
	reply := harness.Do(t, client.Post("["+strings.Join(messages, ",")+"]"))
	sizes := map[string]int{}
	for line := range strings.Lines(reply.Body) {
		data, isData := strings.CutPrefix(line, "data: ")
		if !isData {
			continue
		}
		for _, answer := range harness.Decode[[]map[string]any](t, data) {
			sizes[fmt.Sprint(answer["id"])] += len(fmt.Sprint(answer["result"])) / bulkSize
		}
	}
	equal(t, "the bulky results by id", fmt.Sprint(sizes), "map[0:1 1:1 2:1 3:1 ping:0]")
	c.allIsGivenBack()
}

func TestResultsOnOneStreamTakeTurnsAndAreGivenBack(t *testing.T) {
	t.Parallel()
	stages := []*harness.Stage{harness.NewStage(t, "sse", "sse", harness.Legacy), harness.NewStage(t, "stdio", "stdio", harness.Modern)}
	c := newCramped(t, stages[0].Connector(), stages[1].Connector())
	a := c.agent("a")
	cue := harness.Cue{Text: `{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"$PAD"}]}}`, Pad: bulkSize}
	hangUp := c.stall(a.CallRequest(stages[1].Tool("say"), cue.String()))
	var calls sync.WaitGroup
	for _, stage := range stages {
		calls.Go(func() { isBulky(t, a.Call(stage.Tool("say"), cue.String())) })
	}
	c.agent("b").Call(stages[1].Tool("echo"), `{}`).Is("ok")
	hangUp()
	calls.Wait()
	c.allIsGivenBack()
}

func TestValuesOutsideArgumentsAreBounded(t *testing.T) {
	t.Parallel()
	c := newCramped(t)
	client := c.Raw(c.Token("--agent", "a").Secret, harness.Legacy)
	zeros := "[" + strings.Repeat("0,", 20_000) + "0]"
	for method, params := range map[string][]string{
		"tools/call": {
			`"name":"notes__get_note","_meta":{"arguments":` + zeros + `}`,
			`"name":"notes__get_note","Arguments":` + zeros,
			`"name":"call_connector","arguments":{"tool":` + zeros + `}`,
		},
		"prompts/get": {`"name":"x","arguments":{"a":` + zeros + `}`},
		"initialize":  {`"capabilities":{"experimental":{"a":` + zeros + `}}`},
	} {
		for _, members := range params {
			reply := client.Send(client.Request(method, "", members))
			equal(t, "the status of "+method, reply.Status, http.StatusBadRequest)
			harness.Contains(t, reply.Body, "more than 10000 JSON values")
		}
	}
	args := `{"list":` + zeros + `}`
	client.Call(getNote, args).Is("ok")
	client.Call("call_connector", `{"tool":"notes.get_note","args":`+args+`}`).Is("ok")
	notPlain := client.Send(client.Request("tools/call", "", `"future":1,"name":"notes__get_note","arguments":`+args))
	harness.ParseResult(t, string(notPlain.Result)).Is("ok")
	for _, call := range c.notes.Saw(3, "get_note") {
		equal(t, "whether the arguments arrived whole", call.Args == args, true)
	}
}

func TestAResultOfTooManyMembersIsNotTakenApart(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	var members strings.Builder
	for n := range 10_000 {
		fmt.Fprintf(&members, `"%d":0,`, n)
	}
	raw := s.Raw(s.token, harness.Modern)
	s.notes.On("get_note", func(e *harness.Exchange) { e.Reply("result", `{`+members.String()+`"content":[]}`) })
	raw.Call(getNote, `{}`).Is("error").Says("more than 10000 members")

	content := `{` + members.String() + `"last":1}`
	s.notes.On("get_note", func(e *harness.Exchange) { e.Reply("result", `{"content":[],"structuredContent":`+content+`}`) })
	harness.Contains(t, raw.Call(getNote, `{}`).Is("ok").JSON, content)
}

func TestARESTBodyThatIsRefusedUnreadGetsItsRefusal(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	api := harness.NewRaw(t, s.URL+"/v1/projects/default/calls", s.Token("--audience", "api").Secret, harness.Modern)
	req := api.Post(strings.Repeat(" ", 30<<20))
	req.Close = true
	status, _ := harness.Stall(t, req) // which writes all of the body before it reads
	equal(t, "the status", status, http.StatusRequestEntityTooLarge)
	twice := harness.Do(t, api.Post(`{"tool":"notes.get_note","tool":"notes.send_note"}`))
	harness.Contains(t, twice.Body, "duplicate key")
	within := harness.Do(t, api.Post(`{"tool":"notes.get_note","args":{"a":{"id":1,"id":2}}}`))
	harness.Contains(t, within.Body, "duplicate key", "invalid_arguments")
	verify := harness.NewRequest(t, http.MethodPost, s.URL+"/v1/audit/verify", `{"heads":[{"seq":1,"seq":2}]}`)
	verify.Header = api.Header
	harness.Contains(t, harness.Do(t, verify).Body, "duplicate key")
}
