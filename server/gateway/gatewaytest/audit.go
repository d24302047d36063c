package gatewaytest

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Record is a line of `audit export`: a call with its outcome, or an event.
type Record struct {
	Kind            string            `json:"kind"`
	ExecutionID     string            `json:"execution_id"`
	Project         string            `json:"project"`
	Caller          string            `json:"caller"`
	Client          string            `json:"client"`
	Action          string            `json:"action"`
	Risk            string            `json:"risk"`
	Account         Account           `json:"account"`
	Decision        string            `json:"decision"`
	Source          string            `json:"source"`
	Rule            string            `json:"rule"`
	Arguments       jsontext.Value    `json:"arguments"`
	Status          string            `json:"status"`
	Reason          string            `json:"reason"`
	EditedBy        string            `json:"edited_by"`
	EditedArguments jsontext.Value    `json:"edited_arguments"`
	ApprovedBy      []string          `json:"approved_by"`
	Confirmed       string            `json:"confirmed"`
	DeniedBy        string            `json:"denied_by"`
	Count           int               `json:"count"`
	Detail          map[string]string `json:"detail"`
}

// Export returns the whole audit log as JSON Lines, as `audit export` prints it.
func (g *Site) Export() string {
	g.t.Helper()
	return g.API("GET /v1/audit/export", "")
}

// VerifyAudit fails the test unless every hash chain of the audit log is whole.
func (g *Site) VerifyAudit() {
	g.t.Helper()
	if report := g.API("POST /v1/audit/verify", "{}"); Decode[map[string]any](g.t, report)["ok"] != true {
		g.t.Errorf("the audit log does not verify: %s", report)
	}
}

// Audit returns the audit log's records of one kind, such as "call" or "sign_in", oldest first.
func (g *Site) Audit(kind string) (records []Record) {
	g.t.Helper()
	for line := range strings.Lines(g.Export()) {
		if r := Decode[Record](g.t, line); r.Kind == kind {
			records = append(records, r)
		}
	}
	return records
}

// Recorded waits until the audit log has the call with this status, and returns its record.
func (g *Site) Recorded(call Result, status string) (record Record) {
	g.t.Helper()
	Eventually(g.t, "an audit record of "+call.ExecutionID+" that says "+status, func() bool {
		for _, record = range g.Audit("call") {
			if record.ExecutionID == call.ExecutionID {
				return record.Status == status
			}
		}
		return false
	})
	return record
}
