package api

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"gatehouse/auth"
	"gatehouse/broker"
	"gatehouse/internal/callstatus"
	"gatehouse/policy"
)

const (
	calls = "POST /v1/projects/support/calls"
	mail  = `{"tool":"desk.send_mail","args":{"to":"bo@customer.example","ticket":4179,"subject":"Hi","body":"Hello"},` +
		`"reason":"they asked"}`
)

// ends makes a request that must give a call's reply with this HTTP status and reason.
func (r *rig) ends(token, request, body string, status int, reason string) (out CallReply) {
	r.t.Helper()
	got := r.do(token, request, body)
	if err := json.Unmarshal([]byte(got.body), &out); err != nil || got.status != status || out.Reason != reason || out.ExecutionID == "" {
		r.t.Fatalf("%s %.200s: got %d %s, want %d %s", request, body, got.status, got.body, status, reason)
	}
	return out
}

func TestEachOutcomeOfACallHasItsStatusAndItsRecord(t *testing.T) {
	r := start(t)
	const read = `{"tool":"desk.get_ticket","args":{"ticket":7}}`
	if got := r.ends(r.member, calls, read, 409, broker.ReasonNotConnected); got.ConnectURL == "" {
		t.Errorf("there is no link in %+v", got)
	}
	r.connect()
	for _, tc := range []struct {
		request, body string
		status        int
		reason        string
	}{
		{calls, `{"tool":"desk.list_tickets"}`, 200, ""},
		{calls, mail, 202, broker.ReasonRequireApproval},
		{calls, `{"tool":"desk.delete_ticket","args":{"ticket":4179}}`, 403, broker.ReasonBlock},
		{calls, `{"tool":"archive.list_tickets"}`, 403, broker.ReasonNotAssigned},
		{"POST /v1/projects/sales/calls", read, 403, broker.ReasonNotAssigned},
		{calls, `{"tool":"desk.nothing"}`, 404, broker.ReasonUnknownAction},
		{calls, `{"tool":"desk.get_ticket","args":{"ticket":999999}}`, 424, ""},
		{calls, `{"tool":"desk.list_tickets","account":"other"}`, 409, broker.ReasonNotConnected},
		{calls, `{"tool":"desk.get_ticket","args":{"ticket":"seven"}}`, 400, broker.ReasonInvalid},
		{calls, `{"tool":"desk.get_ticket","args":{"id":7,"id":8}}`, 400, broker.ReasonInvalid},
		{calls, `{"tool":"desk.list_tickets","arguments":{}}`, 400, broker.ReasonInvalid},
		{calls, `{"tool":"desk.list_tickets","args":[]}`, 400, broker.ReasonInvalid},
		{calls, `{"tool":"desk.list_tickets"`, 400, broker.ReasonInvalid},
		{calls, ``, 400, broker.ReasonInvalid},
	} {
		got := r.ends(r.agent, tc.request, tc.body, tc.status, tc.reason)
		if record := r.do(
			r.admin,
			"GET /v1/audit/export?execution_id="+got.ExecutionID,
			"",
		).body; !strings.Contains(
			record,
			`"agent:triage"`,
		) {
			t.Errorf("%s left the record %q", tc.body, record)
		}
	}
	refused(t, r.do(r.agent, calls, strings.Repeat(" ", maxBody+1)), 413, "too_large", "--max-request")
}

func TestAHeldCallIsAwaitedByItsRequesterAlone(t *testing.T) {
	r := start(t)
	r.connect()
	id := r.ends(r.agent, calls, mail, 202, broker.ReasonRequireApproval).ExecutionID
	result := "GET /v1/approvals/" + id + "/result"
	r.ends(r.agent, result+"?wait=0", "", 202, broker.ReasonRequireApproval)
	refused(t, r.do(r.admin, result, ""), 404, "not_found", "no request")
	for _, wait := range []string{"46", "-1", "1s", "", "99999999999999999999"} {
		refused(t, r.do(r.agent, result+"?wait="+wait, ""), 400, "invalid_request", "0 to 45")
	}

	admin := must(r.api.auth.Callers.Authenticate(r.admin, auth.API))
	decided := make(chan error)
	go func() {
		decided <- r.api.core.Broker.Approve(t.Context(), &policy.Caller{User: admin.User, Email: admin.Email}, id, broker.Terms{})
	}()
	if got := r.ends(r.agent, result, "", 200, ""); !strings.Contains(string(got.Result), "bo@customer.example") {
		t.Errorf("the result is %s", got.Result)
	}
	equal(t, <-decided, nil)
	equal(t, r.ends(r.agent, calls, mail, 409, "").Replay, true)

	again := r.ends(r.agent, calls, strings.Replace(mail, "{", `{"again":true,`, 1), 202, broker.ReasonRequireApproval)
	go r.api.EndWaits()
	if got := r.do(r.agent, "GET /v1/approvals/"+again.ExecutionID+"/result", ""); got.status != 202 {
		t.Errorf("a wait at shutdown gave %d %s", got.status, got.body)
	}
}

func TestApprovalsAreListedShownAndDenied(t *testing.T) {
	r := start(t)
	r.connect()
	id := r.ends(r.agent, calls, mail, 202, broker.ReasonRequireApproval).ExecutionID
	one := "/v1/approvals/" + id
	count := func(token, query string) int {
		return len(get[ApprovalList](r, token, "GET /v1/approvals"+query, "").Approvals)
	}
	equal(
		t,
		[]int{
			count(r.agent, ""),
			count(r.member, ""),
			count(r.admin, "?status=pending"),
			count(r.admin, "?status=ok"),
			count(r.owner, "?project=sales"),
		},
		[]int{1, 0, 1, 0, 0},
	)
	refused(t, r.do(r.admin, "GET /v1/approvals?status=open", ""), 400, "invalid_request", "pending")
	refused(t, r.do(r.admin, "GET "+one+"?status=ok", ""), 400, "invalid_request", "no parameters")
	refused(t, r.do(r.member, "POST "+one+"/deny", ""), 404, "not_found", "no such request")

	shown := get[Approval](r, r.admin, "GET "+one, "")
	equal(t, []any{shown.Caller, shown.Reason, string(shown.Args), shown.Mine, shown.CanDecide},
		[]any{"agent:triage", "they asked", `{"to":"bo@customer.example","ticket":4179,"subject":"Hi","body":"Hello"}`, false, true})
	denied := get[Approval](r, r.admin, "POST "+one+"/deny", `{"note":"not today"}`)
	equal(t, []any{denied.Status, denied.DeniedBy}, []any{callstatus.Denied, "user:ada@example.com"})
	refused(t, r.do(r.admin, "POST "+one+"/deny", ""), 409, "conflict", "denied")
	if got := r.ends(r.agent, "GET "+one+"/result", "", 403, broker.ReasonDenied); !strings.Contains(got.Message, "not today") {
		t.Errorf("the requester is told %q", got.Message)
	}
}

func TestAConnectLinkFillsInThePage(t *testing.T) {
	r := start(t)
	for body, query := range map[string]string{
		``:                                  "",
		`{"owner":"me"}`:                    "?owner=me",
		`{"owner":"project","label":"a&b"}`: "?label=a%26b&owner=project",
	} {
		equal(t, get[ConnectLink](r, r.admin, "POST "+desk+"/connect", body).URL, "http://127.0.0.1:7420/connect/support/desk"+query)
	}
	refused(t, r.do(r.admin, "POST "+desk+"/connect", `{"owner":"all"}`), 400, "invalid_request", "me or project")
}
