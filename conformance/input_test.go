package conformance

import (
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func textOfSize(n int) string { return `{"text":"` + strings.Repeat("x", n) + `"}` }

// nested returns arguments that are this many levels deep.
func nested(depth int) string {
	return `{"deep":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `}`
}

func TestUnreadableRequestsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, era gatewaytest.Era) {
		s := newScene(t, allowAll)
		raw := s.Raw(s.token, era)
		for name, test := range map[string]struct {
			request *http.Request
			code    int64
			says    string
		}{
			"an empty body":            {raw.Post(``), -32700, "cannot be read"},
			"JSON cut short":           {raw.Post(`{"jsonrpc":"2.0","id":1,"method":"tools/ca`), -32700, "cannot be read"},
			"text after the JSON":      {raw.Post(`{"jsonrpc":"2.0","id":1,"method":"ping"} x`), -32700, "cannot be read"},
			"a trailing comma":         {raw.CallRequest(sendNote, `{"id":1,}`), -32700, "cannot be read"},
			"not a message":            {raw.Post(`"hello"`), -32600, "cannot be read"},
			"a duplicate tool name":    {raw.Request("tools/call", getNote, `"name":"`+getNote+`","name":"`+sendNote+`"`), -32600, `"name"`},
			"nesting beyond all sense": {raw.CallRequest(sendNote, nested(100_000)), -32600, "128"},
		} {
			reply := raw.Send(test.request)
			if reply.Status != http.StatusBadRequest || reply.Error == nil || reply.Error.Code != test.code ||
				!strings.Contains(reply.Error.Message, test.says) {
				t.Errorf("%s: want 400, %d and %s, got %d %s", name, test.code, test.says, reply.Status, reply.Body)
			}
		}
		for _, args := range []string{`{"to":"a","to":"b"}`, `{"x":[{"to":"a","t\u006f":"b"}]}`} {
			raw.Call(sendNote, args).Is("denied", "invalid_arguments").Says(`duplicate key "to"`)
			raw.Call(
				"call_connector",
				`{"tool":"notes.send_note","args":`+args+`}`,
			).Is(
				"denied",
				"invalid_arguments",
			).Says(
				`duplicate key "to"`,
			)
		}
		raw.Call(sendNote, nested(129)).Is("denied", "invalid_arguments").Says("128")
		s.notes.Saw(0, "send_note")
		raw.Call(sendNote, nested(128)).Is("ok")
	})
}

func TestOversizedRequestIsRefusedWithTheLimit(t *testing.T) {
	t.Parallel()
	s := newScene(t, allowAll)
	raw := s.Raw(s.token, gatewaytest.Modern)
	declared := raw.CallRequest(sendNote, textOfSize(8<<20))
	chunked := raw.CallRequest(sendNote, textOfSize(8<<20))
	chunked.ContentLength = -1
	chunked.Body = io.NopCloser(chunked.Body)
	for _, req := range []*http.Request{declared, chunked} {
		reply := raw.Send(req)
		equal(t, "the status", reply.Status, http.StatusRequestEntityTooLarge)
		gatewaytest.Contains(t, reply.Body, "8388608", "--max-request")
	}
	s.notes.Saw(0, "send_note")
	raw.Call(sendNote, textOfSize(1<<20)).Is("ok")
}

func TestArgumentsThatFailTheSchemaAreRefusedAndRecorded(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, era gatewaytest.Era) {
		s := newScene(t)
		raw := s.Raw(s.token, era)
		s.Recorded(raw.Call(getNote, `{"id":"seven"}`).Is("denied", "invalid_arguments").Says("id", "integer"), "denied")
		raw.Call(sendNote, `{"to":["a"]}`).Is("denied", "invalid_arguments").Says("to", "string") // and nobody is asked to approve it
		raw.Call(getNote, `[1]`).Is("denied", "invalid_arguments").Says("object")
		raw.Call("call_connector", `{"tool":"notes.get_note","args":{"id":1.5}}`).Is("denied", "invalid_arguments").Says("id")
		s.notes.Saw(0, "get_note")

		raw.Send(raw.Request("tools/call", getNote, `"name":"`+getNote+`"`))
		equal(t, "arguments that were left out", s.notes.Saw(1, "get_note")[0].Args, `{}`)
	})
}

func TestBrokenManifestLeavesTheLastGoodOneInForce(t *testing.T) {
	t.Parallel()
	s := newScene(t, `policies: [{match: "*delete*", action: block}]`)
	held := hold(s.client, `{"id":1}`)
	for broken, says := range map[string][]string{
		notesManifest(s.notes, `polices: [{match: "*delete*", action: block}]`): {"gatehouse.yaml:5", "policies"},
		notesManifest(s.notes, `policies: [{match: "*delete*", action: blok}]`): {"gatehouse.yaml:5", "block"},
		notesManifest(s.notes, `policies: [{match: "*del`):                      {"gatehouse.yaml:"},
		notesManifest(s.notes, "project: {name: renamed}"):                      {"renamed"},
		"": {"gatehouse.yaml"},
	} {
		gatewaytest.Contains(t, s.TryReload(broken), says...)
		s.client.Call(deleteNote, `{}`).Is("denied", "policy_block")
	}
	s.Reload(notesManifest(s.notes))
	s.client.Call(deleteNote, `{}`).Is("pending_approval")
	s.owner.Approve(held.ApprovalURL)
	s.client.Await(held).Is("ok")
}

func TestBrokenManifestRefusesToStart(t *testing.T) {
	t.Parallel()
	serve := harness.New(t, "connectors: []\npolices: []\n").Serve()
	equal(t, "the exit code", serve.Wait(), 1)
	gatewaytest.Contains(t, serve.Output(), "gatehouse.yaml:2", "policies")
}

func TestWrongKeyRefusesToStartAndLosesNothing(t *testing.T) {
	t.Parallel()
	key := func(letter string) string {
		return "GATEHOUSE_KEY=" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
	}
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.New(t, notesManifest(notes, "    auth: {type: bearer}"))
	g.Env = append(g.Env, key("a"))
	s := enter(g.Start(), notes)
	team := connect(g, "project", "team")
	g.Stop()

	for _, wrong := range []string{key("b"), "GATEHOUSE_KEY=", "GATEHOUSE_KEY=short"} {
		g.Env = append(g.Env, wrong) // the last one counts
		serve := g.Serve()
		equal(t, "the exit code with "+wrong, serve.Wait(), 1)
		gatewaytest.Contains(t, serve.Output(), "GATEHOUSE_KEY")
	}
	g.Env = append(g.Env, key("a"))
	g.Start()
	ranAs(t, s, s.client, "", team)
	g.Run("audit", "verify")
}
