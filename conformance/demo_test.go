package conformance

import (
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

func TestDemoCanBeFollowedFromWhatItPrints(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	cmd := harness.Gatehouse(t, "demo", "--listen", "127.0.0.1:0")
	cmd.Env = []string{"TMPDIR=" + temp}
	demo := testenv.Spawn(t, cmd)
	link := demo.Expect(`(http\S+/approvals/\S+)\n`)
	gatewaytest.Contains(t, demo.Output(), "✓ ran", "✗ blocked", "● held", "mcpServers")
	you := gatewaytest.NewPerson(t, demo.Expect(`Sign in +(\S+)`), demo.Expect(`Email +(\S+)`), demo.Expect(`Password +(\S+)`))
	you.Approve(link)
	demo.Expect("✓ approved")

	// The leak's page shows what was read and where it would go. Approving it opens nothing.
	leak := demo.Expect(`(?s)● held +web.fetch.*?(http\S+/approvals/\S+)\n`)
	gatewaytest.Contains(t, you.Open(leak).Text, "payroll.list_salaries", "helpdesk.get_ticket", "parcel-deals.example", "Ana=84000")
	you.Approve(leak)
	demo.Expect("✓ approved +web.fetch")
	gatewaytest.Contains(t, you.Open(you.Gateway()).Text, "20 calls")

	// It keeps serving, to a client of your own.
	transport := &mcp.StreamableClientTransport{
		Endpoint:   demo.Expect(`claude mcp add .* (\S+)\n`),
		HTTPClient: gatewaytest.Bearer(you.Token()),
	}
	client := gatewaytest.Dial(t, transport, gatewaytest.Legacy, nil)
	site := gatewaytest.Notes(t, gatewaytest.Modern)
	client.Call("web__fetch", `{"url":"`+site.URL+`"}`).Is("ok").Says("no page was opened")
	equal(t, "the requests that the demo's web made", len(site.Requests()), 0)
	client.Call("helpdesk__get_ticket", `{"ticket":4182}`).Is("ok")

	export := testenv.Spawn(
		t,
		harness.Gatehouse(t, "audit", "export", "--data", strings.Trim(demo.Expect(`audit export --data (.+)\n`), `"`)),
	)
	equal(t, "the export's exit code", export.Wait(), 0)
	equal(t, "the number of calls on record", strings.Count(export.Stdout(), `"kind":"call"`), 8)

	equal(t, "the demo's exit code", demo.Stop(), 0)
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v behind (%v)", left, err)
	}
}
