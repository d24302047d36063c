package audit

import (
	"bytes"
	"encoding/csv"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func only(e *Entry) func(func(*Entry, error) bool) {
	return func(yield func(*Entry, error) bool) { yield(e, nil) }
}

func TestEveryFieldIsWritten(t *testing.T) {
	want := &Entry{
		time.Unix(
			1e9,
			1000,
		),
		KindCall,
		"id",
		"p",
		"user:a",
		"agent",
		"cli\x1b[2J\u009b\u202e",
		"c.a",
		"read",
		Account{"conn", "label", "member"},
		"block",
		"project",
		"f:1",
		"hash",
		jsontext.Value(`{"n":1.10}`),
		"sha256:0",
		true,
		true,
		true,
		true,
		true,
		9000,
		"ok",
		"why",
		12,
		[]string{"x", "y"},
		"z",
		3,
		map[string]string{"k": "v", "l": ""},
		"chain",
		7,
	}
	var jsonl, table bytes.Buffer
	must(t, WriteJSONL(&jsonl, only(want)))
	must(t, WriteCSV(&table, only(want)))
	got := new(Entry)
	must(t, json.Unmarshal(jsonl.Bytes(), got, json.RejectUnknownMembers(true)))
	equal(t, got, want)
	equal(t, strings.ContainsAny(jsonl.String()+table.String(), "\x1b\u009b\u202e"), false)

	header, _, _ := strings.Cut(table.String(), "\n")
	for field := range reflect.TypeFor[Entry]().Fields() {
		if name := field.Tag.Get("json"); !strings.Contains(","+header+",", ","+name+",") {
			t.Errorf("the CSV has no column %s", name)
		}
	}
}

func TestFormulasStayText(t *testing.T) {
	for want, client := range map[string]string{
		"'=1+1": "=1+1", "'+1": "+1", "'-1": "-1", "'@SUM(A1)": "@SUM(A1)", "' =1": " =1", `\t=1`: "\t=1", `a\r\n=1`: "a\r\n=1", `a,"b"=`: `a,"b"=`, "": "",
	} {
		var out bytes.Buffer
		must(t, WriteCSV(&out, only(&Entry{Client: client})))
		rows, err := csv.NewReader(&out).ReadAll()
		must(t, err)
		equal(t, []string{rows[0][6], rows[1][6]}, []string{"client", want})
	}
}
