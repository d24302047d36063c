package broker_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

// bulkSize is the size of a result of which a cramped gateway has room for one in each caller's share.
const bulkSize = 7_000_000

// A cramped gateway has little memory. Its notes answer with a bulky result if they are asked for the id 1, and with the
// same as an event stream for the id 2. Writes run unasked, except delete_note.
type cramped struct {
	*gatewaytest.Gateway
	t       *testing.T
	notes   *gatewaytest.Downstream
	metrics string
}

func newCramped(t *testing.T, connectors ...string) *cramped {
	c := &cramped{t: t, notes: gatewaytest.Notes(t, gatewaytest.Modern), metrics: testenv.Address(t)}
	bulk := `{"content":[{"type":"text","text":"` + strings.Repeat("x", bulkSize) + `"}]}`
	answer := func(e *gatewaytest.Exchange) {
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
	c.Gateway = gatewaytest.Start(t, gatewaytest.NotesManifest(c.notes, strings.Join(connectors, ""),
		"  - {slug: hasty, provider: mcp, timeout: 2s, url: "+c.notes.URL+"}",
		"agents: {a: {connectors: all}, b: {connectors: all}}",
		"policies: [{match: '*.delete_note', action: require_approval}, {match: '*', action: always_run}]",
	), func(s *gateway.Settings) {
		s.MaxMemory = 184 << 20
		s.MaxResult = 7 << 20
		s.MaxRequest = 1 << 20
		s.MetricsListen = c.metrics
	})
	return c
}

func (c *cramped) agent(name string) *gatewaytest.Raw {
	return c.Raw(c.Token("agent", name).Secret, gatewaytest.Modern)
}

// stall fills its caller's share with a result that is not read, until hangUp is called.
func (c *cramped) stall(req *http.Request) (hangUp func()) {
	c.t.Helper()
	status, hangUp := gatewaytest.Stall(c.t, req)
	gatewaytest.Equal(c.t, "the status of the reply that is not read", status, http.StatusOK)
	return hangUp
}

// allIsGivenBack waits until nothing is held but an older client's session.
func (c *cramped) allIsGivenBack() {
	c.t.Helper()
	gauge := regexp.MustCompile(`(?m)^gatehouse_memory_held_bytes (.*)$`)
	c.Until("all memory is given back", func() bool {
		text := gatewaytest.Do(c.t, gatewaytest.NewRequest(c.t, http.MethodGet, "http://"+c.metrics+"/metrics", "")).Body
		return gatewaytest.Decode[float64](c.t, gauge.FindStringSubmatch(text)[1]) <= 2<<10
	})
}

func isBulky(t *testing.T, r gatewaytest.Result) {
	t.Helper()
	gatewaytest.Equal(t, "the status", r.Status, "ok")
	gatewaytest.Equal(t, "the size of the result", strings.Count(r.Text, "xxxxxxxxxx"), bulkSize/10)
}

func asksToRetry(t *testing.T, reply gatewaytest.Response, says ...string) {
	t.Helper()
	gatewaytest.Equal(t, "the status", reply.Status, http.StatusTooManyRequests)
	gatewaytest.Equal(t, "Retry-After", reply.Header.Get("Retry-After"), "2")
	gatewaytest.Contains(t, reply.Body, append(says, "too_many_calls")...)
	gatewaytest.Lacks(t, "the refusal of a call that was sent", reply.Body, "Not run", "denied")
}

func TestUnreadResultFillsOnlyItsCallersShare(t *testing.T) {
	t.Parallel()
	c := newCramped(t)
	a := c.agent("a")
	b := c.agent("b")
	overREST := c.Token("agent", "a", "audience", "api").Secret
	// On a busy machine, connecting can take longer than this connector's short timeout.
	c.Until("hasty has connected", func() bool { return a.Call("hasty__get_note", `{}`).Status == "ok" })
	hangUp := c.stall(a.CallRequest(gatewaytest.GetNote, `{"id":1}`))

	var refused, waiting sync.WaitGroup
	for _, args := range []string{`{"id":1}`, `{"id":2}`} {
		refused.Go(func() { asksToRetry(t, a.Send(a.CallRequest(gatewaytest.GetNote, args)).Response, "It only reads") })
		waiting.Go(func() { isBulky(t, a.Call(gatewaytest.SendNote, args)) })
	}
	refused.Go(func() {
		asksToRetry(t, c.REST(overREST, "POST /v1/projects/default/calls", `{"tool":"notes.get_note","args":{"id":1}}`))
	})
	// A write whose time runs out while its result waits is never said not to have run.
	refused.Go(func() { a.Call("hasty__send_note", `{"id":2}`).Is("unknown").Says("no room", "do not send it again") })
	a.Call(gatewaytest.GetNote, `{}`).Is("ok")
	isBulky(t, b.Call(gatewaytest.GetNote, `{"id":1}`))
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
	client := c.Raw(owner.Token(), gatewaytest.Modern)
	token := c.Token("audience", "api").Secret
	held := client.Call(gatewaytest.DeleteNote, `{"id":1}`).Is("pending_approval")
	owner.Approve(held.ApprovalURL)
	c.Recorded(held, "ok")
	c.allIsGivenBack()

	hangUp := c.stall(client.CallRequest(gatewaytest.GetNote, `{"id":1}`))
	await := fmt.Sprintf(`{"execution_id":%q}`, held.ExecutionID)
	says := []string{`"status":"ok"`, "Do not send it again"}
	var refused sync.WaitGroup
	refused.Go(func() { asksToRetry(t, c.REST(token, "GET /v1/approvals/"+held.ExecutionID+"/result", ""), says...) })
	refused.Go(func() { asksToRetry(t, client.Send(client.CallRequest("await_approval", await)).Response, says...) })
	refused.Go(func() {
		asksToRetry(t, client.Send(client.CallRequest(gatewaytest.DeleteNote, `{"id":1}`)).Response, says...)
	})
	refused.Wait()

	hangUp()
	c.allIsGivenBack()
	isBulky(t, client.Call(gatewaytest.DeleteNote, `{"id":1}`)) // The refusals did not count as giving the outcome.
	c.notes.Saw(1, "delete_note")
}

func TestBatchLargerThanAShareComesBackWhole(t *testing.T) {
	t.Parallel()
	c := newCramped(t)
	client := c.Raw(c.Token("agent", "a").Secret, gatewaytest.Legacy)
	client.Header.Set("Mcp-Protocol-Version", "2025-03-26")
	messages := []string{`{"jsonrpc":"2.0","id":"ping","method":"ping"}`}
	for id := range 4 {
		messages = append(messages, fmt.Sprintf(
			`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"id":%d}}}`, id, gatewaytest.SendNote, 1+id%2))
	}
	reply := gatewaytest.Do(t, client.Post("["+strings.Join(messages, ",")+"]"))
	sizes := map[string]int{}
	for line := range strings.Lines(reply.Body) {
		data, isData := strings.CutPrefix(line, "data: ")
		if !isData {
			continue
		}
		for _, answer := range gatewaytest.Decode[[]map[string]any](t, data) {
			sizes[fmt.Sprint(answer["id"])] += len(fmt.Sprint(answer["result"])) / bulkSize
		}
	}
	gatewaytest.Equal(t, "the bulky results by id", fmt.Sprint(sizes), "map[0:1 1:1 2:1 3:1 ping:0]")
	c.allIsGivenBack()
}

func TestResultsOnOneStreamTakeTurnsAndAreGivenBack(t *testing.T) {
	t.Parallel()
	stages := []*gatewaytest.Stage{
		gatewaytest.NewStage(t, "sse", "sse", gatewaytest.Legacy),
		gatewaytest.NewStage(t, "stdio", "stdio", gatewaytest.Modern),
	}
	c := newCramped(t, stages[0].Connector(), stages[1].Connector())
	a := c.agent("a")
	cue := gatewaytest.Cue{Text: `{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"$PAD"}]}}`, Pad: bulkSize}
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
	client := c.Raw(c.Token("agent", "a").Secret, gatewaytest.Legacy)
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
			gatewaytest.Equal(t, "the status of "+method, reply.Status, http.StatusBadRequest)
			gatewaytest.Contains(t, reply.Body, "more than 10000 JSON values")
		}
	}
	args := `{"list":` + zeros + `}`
	client.Call(gatewaytest.GetNote, args).Is("ok")
	client.Call("call_connector", `{"tool":"notes.get_note","args":`+args+`}`).Is("ok")
	notPlain := client.Send(client.Request("tools/call", "", `"future":1,"name":"notes__get_note","arguments":`+args))
	gatewaytest.ParseResult(t, string(notPlain.Result)).Is("ok")
	for _, call := range c.notes.Saw(3, "get_note") {
		gatewaytest.Equal(t, "whether the arguments arrived whole", call.Args == args, true)
	}
}

func TestAResultOfTooManyMembersIsNotTakenApart(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	var members strings.Builder
	for n := range 10_000 {
		fmt.Fprintf(&members, `"%d":0,`, n)
	}
	raw := s.Raw(s.AccessToken, gatewaytest.Modern)
	s.Notes.On("get_note", func(e *gatewaytest.Exchange) { e.Reply("result", `{`+members.String()+`"content":[]}`) })
	raw.Call(gatewaytest.GetNote, `{}`).Is("error").Says("more than 10000 members")

	content := `{` + members.String() + `"last":1}`
	s.Notes.On("get_note", func(e *gatewaytest.Exchange) { e.Reply("result", `{"content":[],"structuredContent":`+content+`}`) })
	gatewaytest.Contains(t, raw.Call(gatewaytest.GetNote, `{}`).Is("ok").JSON, content)
}
