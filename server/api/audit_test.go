package api

import (
	"bytes"
	"encoding/csv"
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/verify"
	"gatehouse/internal/store"
)

// record writes a call whose execution id is "<project> <caller>".
func (r *rig) record(project, caller string) {
	call := &audit.Call{ExecutionID: project + " " + caller, Project: project, Caller: caller, Action: "desk.get_ticket", Status: "denied"}
	if err := r.api.audit.Record(call, false); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) calls(token, query string) (ids []string) {
	got := r.do(token, "GET /v1/audit/export?connector=desk"+query, "")
	if got.status != 200 || got.broken != nil {
		r.t.Fatalf("got %+v", got)
	}
	for line := range strings.Lines(got.body) {
		var e audit.Entry
		ids = append(ids, must(&e, json.Unmarshal([]byte(line), &e)).ExecutionID)
	}
	return ids
}

func TestWhoReadsWhichRecords(t *testing.T) {
	r := start(t)
	all := []string{"support user:mel@example.com", "support agent:triage", "sales agent:triage", "sales user:bo@example.com"}
	for _, id := range all {
		project, caller, _ := strings.Cut(id, " ")
		r.record(project, caller)
	}
	equal(t, r.calls(r.member, ""), all[:1])
	equal(t, r.calls(r.agent, ""), all[1:2])
	equal(t, r.calls(r.admin, ""), all[:2])
	equal(t, r.calls(r.owner, ""), all)
	equal(t, r.calls(r.owner, "&project=sales&caller=agent:triage&since=2020-01-01"), all[2:3])
	equal(t, r.calls(r.owner, "&until=2020-01-01T00:00:00Z"), []string(nil))
	equal(t, r.calls(r.member, "&caller=agent:triage"), []string(nil))

	rows := must(csv.NewReader(strings.NewReader(r.do(r.member, "GET /v1/audit/export?format=csv&connector=desk", "").body)).ReadAll())
	equal(t, []any{len(rows), rows[0][2], rows[1][2]}, []any{2, "execution_id", all[0]})
}

func TestAFailedExportDoesNotLookComplete(t *testing.T) {
	r := start(t)
	r.record("support", "agent:kept")
	r.record("support", "agent:damaged")
	r.store.fault.Store(new(func(blocks []store.Block) error {
		for i, b := range blocks {
			blocks[i].Data = bytes.ReplaceAll(b.Data, []byte(`"agent:damaged"`), []byte("garbage"))
		}
		return nil
	}))
	for _, format := range []string{"jsonl", "csv"} {
		got := r.do(r.owner, "GET /v1/audit/export?format="+format, "")
		lines := strings.Split(strings.TrimSpace(got.body), "\n")
		if got.broken == nil || !strings.Contains(got.body, "agent:kept") ||
			!strings.HasPrefix(lines[len(lines)-1], `{"error":{"code":"audit_damaged"`) {
			t.Errorf("%s: got %+v", format, got)
		}
	}
	if report := get[verify.Report](r, r.owner, "POST /v1/audit/verify", ""); report.OK || len(report.Problems) == 0 {
		t.Errorf("got %+v", report)
	}
}

func TestAnExportBreaksOffWhenItsTokenIsRevoked(t *testing.T) {
	r := start(t)
	r.record("support", "user:mel@example.com")
	made := get[NewToken](r, r.member, "POST /v1/tokens", `{"audience":"api"}`)
	r.store.fault.Store(new(func([]store.Block) error {
		r.store.fault.Store(nil)
		r.do(r.member, "DELETE /v1/tokens/"+made.ID, "")
		return nil
	}))
	got := r.do(made.Secret, "GET /v1/audit/export", "")
	if strings.Contains(got.body, "desk.get_ticket") || !strings.Contains(got.body, "unauthenticated") {
		t.Errorf("got %+v", got)
	}
}

func TestAStoresErrorIsNotShown(t *testing.T) {
	r := start(t)
	r.store.fault.Store(new(func([]store.Block) error { return errors.New("disk /srv/private failed") }))
	for _, request := range []string{"GET /v1/audit/export", "POST /v1/audit/verify"} {
		got := r.do(r.owner, request, "")
		refused(t, got, 500, "internal", "its log has the cause")
		if strings.Contains(got.body, "/srv/private") {
			t.Errorf("%s: got %s", request, got.body)
		}
	}
}
