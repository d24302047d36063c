package conformance

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// Requests are read in place, so one short string that is kept after a request has ended would keep its whole body,
// and no lease would count that. Each body here is mostly white space, which nothing has a reason to keep.
func TestNothingKeepsTheBodyOfARequestThatHasEnded(t *testing.T) {
	t.Parallel()
	const rounds, padding = 12, 1 << 20
	stage := gatewaytest.NewStage(t, "wiki", "http", gatewaytest.Legacy)
	metrics := testenv.Address(t)
	g := harness.New(t, stagesManifest([]*gatewaytest.Stage{stage})+`
policies:
  - {match: wiki.resources.read, action: require_approval, conditions: [{arg: uri, match: "wiki://items/held*"}]}
  - {match: wiki.report, action: require_approval, conditions: [{arg: tag, match: "held*"}]}
`)
	g.Flags = []string{"--metrics-listen", metrics}
	g.Env = append(g.Env, "GOGC=5") // The next collection is then due at about the size of what is in use.
	g.Start()
	secret := g.Token().Secret
	older := g.Raw(secret, gatewaytest.Legacy)
	modern := g.Raw(secret, gatewaytest.Modern)
	api := gatewaytest.NewRaw(t, g.URL+"/v1/projects/default/calls", g.Token("--audience", "api").Secret, gatewaytest.Modern)
	send := func(req *http.Request, edits ...string) {
		body, err := io.ReadAll(req.Body)
		gatewaytest.Check(t, err)
		text := strings.NewReplacer(edits...).Replace(string(body))
		padded := gatewaytest.NewRequest(
			t,
			http.MethodPost,
			req.URL.String(),
			strings.Replace(text, "{", "{"+strings.Repeat(" ", padding), 1),
		)
		padded.Header = req.Header
		if reply := gatewaytest.Do(t, padded); reply.Status == http.StatusBadRequest {
			t.Fatalf("%s was refused: %s", text, reply.Body)
		}
	}
	gauge := regexp.MustCompile(`(?m)^go_memstats_next_gc_bytes (.*)$`)
	inUse := func() float64 {
		send(older.Request("ping", "", "")) // which causes a collection
		text := gatewaytest.Do(t, gatewaytest.NewRequest(t, http.MethodGet, "http://"+metrics+"/metrics", "")).Body
		return gatewaytest.Decode[float64](t, gauge.FindStringSubmatch(text)[1])
	}
	report := stage.Tool("report")
	modern.Call(report, `{}`).Is("ok")

	for kind, request := range map[string]func(name string){
		"a call":      func(name string) { send(older.CallRequest(report, tagged(name))) },
		"a held call": func(name string) { send(modern.CallRequest(report, tagged("held"+name))) },
		"a held REST call": func(name string) {
			send(api.Post(`{"tool":"wiki.report","reason":"why","args":` + tagged("held-"+name) + `}`))
		},
		"an unknown tool":  func(name string) { send(older.CallRequest("wiki__"+name, `{"a":1}`)) },
		"a client's name":  func(name string) { send(modern.CallRequest(report, `{}`), gatewaytest.ClientName, name) },
		"its capabilities": func(name string) { send(modern.CallRequest(report, `{}`), `"url"`, `"`+name+`"`) },
		"a subscription":   func(name string) { send(older.Request("resources/subscribe", "", `"uri":"wiki://items/`+name+`"`)) },
		"a held read":      func(name string) { send(older.Request("resources/read", "", `"uri":"wiki://items/held`+name+`"`)) },
		"a log level": func(string) {
			send(g.Raw(secret, gatewaytest.Legacy).Request("logging/setLevel", "", `"level":"error"`))
		},
		"a token's session": func(string) { send(g.Raw(g.Token().Secret, gatewaytest.Modern).CallRequest(report, `{}`)) },
		"a held call with a reason": func(name string) {
			send(older.CallRequest("call_connector", `{"tool":"wiki.report","reason":"why","args":`+tagged("held+"+name)+`}`))
		},
	} {
		before := inUse()
		for n := range rounds {
			request(fmt.Sprint("n", n))
		}
		grown := inUse() - before
		for try := 0; grown > rounds*padding/2; try++ {
			if try == 100 {
				t.Errorf("%s: %.0f more bytes are in use", kind, grown)
				break
			}
			time.Sleep(50 * time.Millisecond)
			grown = inUse() - before
		}
	}
}
