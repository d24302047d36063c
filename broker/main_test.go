package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func selecting(selector string) string {
	if selector == "" {
		return `{}`
	}
	return `{"gatehouse_account":"` + selector + `"}`
}

// runApproved has a call held and approved, and waits for it to end without giving anyone its outcome.
func runApproved(t *testing.T, s *gatewaytest.Scene, tool, args string) gatewaytest.Result {
	t.Helper()
	held := s.Client.Call(tool, args).Is("pending_approval", "policy_require_approval")
	s.Person.Approve(held.ApprovalURL)
	gatewaytest.Eventually(t, "the approved call to end", func() bool {
		list := gatewaytest.Decode[struct {
			Requests []gatewaytest.Outcome `json:"requests"`
		}](t, s.Client.Call("await_approval", `{}`).Text)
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
	gatewaytest.Equal(t, "the replay's id", repeat.Is(status).ExecutionID, held.ExecutionID)
	if !repeat.IsError || repeat.Structured != nil || !strings.HasPrefix(repeat.Text, "Not run again") {
		t.Fatalf("want an error which says that it was not run again, got %s", repeat)
	}
	gatewaytest.Contains(t, repeat.Says("with the outcome "+status, "again: true").JSON, `"replay":true`)
}

const testCard, testAddress = "4111111111111111", "zed@leak.example"

func guardrail(match, scan, detect, action string) string {
	return fmt.Sprintf("  - {match: %q, scan: %s, detect: [%s], action: %s}\n", match, scan, detect, action)
}

func textOfSize(n int) string { return `{"text":"` + strings.Repeat("x", n) + `"}` }
