package audittest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/audit/verify"
	"gatehouse/internal/callstatus"
)

// Call returns a typical call by Ann in the project "support". With no status it is about to be sent.
func Call(id string, status callstatus.Status) *audit.Call {
	return &audit.Call{
		ExecutionID: id, Project: "support", Caller: "user:ann@example.com", Client: "Claude Code", Action: "desk.get_ticket", Risk: "read",
		Account:  audit.Account{ConnectionID: "conn_1", Label: "main", OwnerType: "project"},
		Decision: "always_run", Source: "project", Rule: "gatehouse.yaml:12", Manifest: "9f86d081884c7d65",
		Arguments: jsontext.Value(`{"id":7,"fields":["subject","status"],"query":"printer on the second floor"}`), Status: status,
	}
}

// A Log is one process's log, with its readers. An error in any of the methods below ends the test.
type Log struct {
	*audit.Log
	Reader    *query.Reader
	Followers *query.Followers
	t         testing.TB
}

// Entries returns an export.
func (l *Log) Entries(f query.Filter) (all []*audit.Entry) {
	l.t.Helper()
	for e, err := range l.Reader.Export(l.t.Context(), f) {
		Must(l.t, err)
		all = append(all, e)
	}
	return all
}

// Summary is the [Summarize] of an export.
func (l *Log) Summary(f query.Filter) string {
	l.t.Helper()
	return Summarize(l.Entries(f))
}

// Summarize lists calls and outcomes as "id:status", and events as their kind.
func Summarize(entries []*audit.Entry) string {
	var words []string
	for _, e := range entries {
		if e.Kind == audit.KindCall || e.Kind == audit.KindOutcome {
			words = append(words, e.ExecutionID+":"+string(e.Status))
		} else {
			words = append(words, e.Kind)
		}
	}
	return strings.Join(words, " ")
}

// Paged returns a filter's entries from every page, oldest first.
func (l *Log) Paged(f query.Filter, limit int) (all []*audit.Entry) {
	l.t.Helper()
	cursor := ""
	for {
		page, err := l.Reader.Page(l.t.Context(), f, cursor, limit)
		Must(l.t, err)
		Equal(l.t, page.Damaged, false)
		all = append(all, page.Entries...)
		cursor = page.Next
		if cursor == "" {
			slices.Reverse(all)
			return all
		}
		Equal(l.t, len(page.Entries), limit)
	}
}

// DeliverAll returns all that a follower has yet to get.
func (l *Log) DeliverAll(follower string) (got []*audit.Entry) {
	l.t.Helper()
	collect := func(batch []*audit.Entry) error {
		got = append(got, batch...)
		return nil
	}
	for more := true; more; {
		var err error
		more, err = l.Followers.Deliver(l.t.Context(), follower, func(*audit.Entry) bool { return true }, collect)
		Must(l.t, err)
	}
	return got
}

// Verified returns the report of a log that must have no problem.
func (l *Log) Verified() verify.Report {
	l.t.Helper()
	report, err := verify.Log(l.t.Context(), l.Log, verify.Options{})
	if err != nil || !report.OK {
		l.t.Fatalf("the log does not verify: %v, %v", report.Problems, err)
	}
	return report
}

// Problems verifies the log and any archives, and lists what is wrong in the form "edited 4 c4, cut 8-9".
func (l *Log) Problems(opts verify.Options, archives ...string) string {
	l.t.Helper()
	if len(archives) > 0 {
		opts.Archives = strings.NewReader(strings.Join(archives, ""))
	}
	report, err := verify.Log(l.t.Context(), l.Log, opts)
	Must(l.t, err)
	Equal(l.t, report.OK, len(report.Problems) == 0)
	var words []string
	for _, p := range report.Problems {
		words = append(words, strings.TrimSpace(fmt.Sprintf("%s %d-%d %s", p.Fault, p.Seq, p.Through, p.ExecutionID)))
	}
	return strings.NewReplacer(" 0-0", "", "-0", "").Replace(strings.Join(words, ", "))
}
