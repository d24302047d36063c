package query_test

import (
	"bytes"
	"encoding/csv"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
)

func only(e *audit.Entry) func(func(*audit.Entry, error) bool) {
	return func(yield func(*audit.Entry, error) bool) { yield(e, nil) }
}

func TestEveryFieldIsWritten(t *testing.T) {
	want := &audit.Entry{
		Time: time.Unix(1e9, 1000), Kind: audit.KindCall, ExecutionID: "id", Project: "p", Caller: "user:a", Agent: "agent",
		Client: "cli\x1b[2J\u009b\u202e", Action: "c.a", Risk: "read",
		Account:  audit.Account{ConnectionID: "conn", Label: "label", OwnerType: "member"},
		Decision: "block", Source: "project", Rule: "f:1", Manifest: "hash",
		RuleIndex: 1, RuleText: "{match: \"*\"}", RuleNotKept: true, ApprovedAt: time.Unix(1e9, 2000), Note: "no\u202e",
		Arguments: jsontext.Value(`{"n":1.10}`), ArgumentsDigest: "sha256:0", ArgumentsBytes: 9000,
		ArgumentsMasked: true, ArgumentsCut: true, ArgumentsInvalid: true, ArgumentsHeldKey: true, ArgumentsOmitted: true,
		Status: "ok", Reason: "why", DurationMS: 12, ApprovedBy: []string{"x", "y"}, Confirmed: "passkey", DeniedBy: "z", Count: 3,
		EditedBy: "x", EditedArguments: jsontext.Value(`{"n":2}`), EditedDigest: "sha256:1",
		Detail: map[string]string{"k": "v", "l": ""}, Chain: "chain", Seq: 7,
	}
	for field, value := range reflect.ValueOf(*want).Fields() {
		if value.IsZero() {
			t.Errorf("this test must set %s", field.Name)
		}
	}
	var jsonl, table bytes.Buffer
	must(t, query.WriteJSONL(&jsonl, only(want)))
	must(t, query.WriteCSV(&table, only(want)))
	got := new(audit.Entry)
	must(t, json.Unmarshal(jsonl.Bytes(), got, json.RejectUnknownMembers(true)))
	equal(t, got, want)
	equal(t, strings.ContainsAny(jsonl.String()+table.String(), "\x1b\u009b\u202e"), false)

	header, _, _ := strings.Cut(table.String(), "\n")
	for field := range reflect.TypeFor[audit.Entry]().Fields() {
		if name := field.Tag.Get("json"); !strings.Contains(","+header+",", ","+name+",") {
			t.Errorf("the CSV has no column %s", name)
		}
	}
}

func TestFormulasStayText(t *testing.T) {
	for want, client := range map[string]string{
		"'=1+1": "=1+1", "'+1": "+1", "'-1": "-1", "'@SUM(A1)": "@SUM(A1)", "' =1": " =1",
		`\t=1`: "\t=1", `a\r\n=1`: "a\r\n=1", `a,"b"=`: `a,"b"=`, "": "",
	} {
		var out bytes.Buffer
		must(t, query.WriteCSV(&out, only(&audit.Entry{Client: client})))
		rows, err := csv.NewReader(&out).ReadAll()
		must(t, err)
		equal(t, []string{rows[0][6], rows[1][6]}, []string{"client", want})
	}
}
