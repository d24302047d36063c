package conformance

import (
	"fmt"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

func TestTypeScriptClientIsPromptedAndWaitsForSeveral(t *testing.T) {
	t.Parallel()
	for version, era := range map[string]gatewaytest.Era{"v1": gatewaytest.Legacy, "v2": gatewaytest.Modern} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s := gatewaytest.NewScene(t)
			first := gatewaytest.Hold(s.Client, `{"id":1}`)
			second := gatewaytest.Hold(s.Client, `{"id":2}`)
			client := testenv.Spawn(t, harness.Node(t, "prompted.js", version, s.MCP, s.AccessToken))
			gatewaytest.Equal(t, "the protocol", client.Expect(`protocol: (\S+)\n`), string(era))

			fmt.Fprintf(
				client.Stdin,
				`{"name":"await_approval","arguments":{"execution_ids":[%q,%q]}}`+"\n",
				first.ExecutionID,
				second.ExecutionID,
			)
			second.Says(client.Expect(`open: (\S+/approvals/batch/\S+)\n`))
			s.Person.Approve(first.ApprovalURL)
			s.Recorded(first, "ok")
			s.Person.Approve(second.ApprovalURL)

			answer := gatewaytest.ParseResult(t, client.Expect(`result 1: (.+)\n`)).Is("ok")
			gatewaytest.Contains(t, string(answer.Structured), `{"summary":"2 ok."`)
			if era == gatewaytest.Legacy {
				client.Expect(`(complete)\n`)
			}
		})
	}
}
