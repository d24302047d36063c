package audit_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/audittest"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/callstatus"
)

// openSmall opens a replica's log whose allowances are a few records each.
func openSmall(s *audittest.Store) *audittest.Log {
	return s.OpenWithHead(audit.Options{Shared: true, Allowances: audit.Allowances{Refused: 5000, Recorded: 5000, Events: 1000}})
}

func longCall(caller string, status callstatus.Status) *audit.Call {
	return &audit.Call{
		ExecutionID: audit.NewID(), Project: "p", Caller: caller, Action: "c.a", Risk: "read", Status: status,
		Arguments: jsontext.Value(`{"text":"` + strings.Repeat("x", 3000) + `"}`),
	}
}

// stored records a call, and returns its entry.
func stored(t *testing.T, l *audittest.Log, c *audit.Call) *audit.Entry {
	t.Helper()
	must(t, l.Record(c, false))
	story, err := l.Reader.Story(t.Context(), query.Filter{ExecutionID: c.ExecutionID})
	must(t, err)
	return story.Call
}

func useUp(t *testing.T, l *audittest.Log, caller string, status callstatus.Status) {
	t.Helper()
	for range 2 {
		equal(t, stored(t, l, longCall(caller, status)).ArgumentsOmitted, false)
	}
}

func TestPastItsAllowanceARefusedCallKeepsOnlyItsDigest(t *testing.T) {
	l := openSmall(audittest.NewStore(t))
	whole := stored(t, l, longCall("user:bob", callstatus.Denied))
	useUp(t, l, "user:ann", callstatus.Denied)
	for _, status := range []callstatus.Status{callstatus.Denied, callstatus.Error, "repeat"} {
		c := longCall("user:ann", status)
		c.Project = "another"
		c.Client = strings.Repeat("\x01", 100)
		c.Action = strings.Repeat(`"`, 200)
		c.Account.Label = strings.Repeat("𝄞", 64)
		c.Risk = ""
		e := stored(t, l, c)
		equal(t, []any{len(e.Arguments), e.ArgumentsOmitted, e.ArgumentsBytes}, []any{0, true, int64(len(c.Arguments))})
		equal(t, e.ArgumentsDigest, whole.ArgumentsDigest)
		if size := e.StoredSize(); size > 600 {
			t.Errorf("the record has %d bytes", size)
		}
	}
	l.RateLimited(longCall("user:ann", ""))
	var last *audit.Entry
	for e, err := range l.Reader.Export(t.Context(), query.Filter{}) {
		must(t, err)
		last = e
	}
	equal(t, []any{last.Count, last.ArgumentsOmitted}, []any{int64(1), true})
	equal(t, stored(t, l, longCall("user:ann", "")).ArgumentsOmitted, false)
}

func TestAgentsOfOneNameInTwoProjectsHaveAnAllowanceEach(t *testing.T) {
	l := openSmall(audittest.NewStore(t))
	useUp(t, l, "agent:a", callstatus.Denied)
	other := longCall("agent:a", callstatus.Denied)
	other.Project = "another"
	equal(t, stored(t, l, other).ArgumentsOmitted, false)
}

func TestPastItsAllowanceALongReadKeepsItsDigestAndALongWriteIsRefused(t *testing.T) {
	l := openSmall(audittest.NewStore(t))
	useUp(t, l, "user:ann", "")
	equal(t, stored(t, l, longCall("user:ann", "")).ArgumentsOmitted, true)
	must(t, l.Record(longCall("user:ann", ""), true))
	must(t, l.Record(longCall("user:ann", callstatus.PendingApproval), true))
	for _, status := range []callstatus.Status{"", callstatus.PendingApproval} {
		equal(t, errors.Is(l.Record(longCall("user:ann", status), true), audit.ErrAllowance), true)
	}
	short := longCall("user:ann", "")
	short.Arguments = jsontext.Value(`{"id":7}`)
	short.Client = strings.Repeat("\x01", 150)
	must(t, l.Record(short, true))
	short.ExecutionID = audit.NewID()
	equal(t, string(stored(t, l, short).Arguments), `{"id":7}`)
}

func TestAnAllowanceIsSharedAndOutlastsARestartButNotTheDay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audittest.NewStore(t)
		first := openSmall(s)
		useUp(t, first, "user:ann", callstatus.Denied)
		time.Sleep(2 * audit.ShareDelay)
		second := openSmall(s)
		equal(t, stored(t, second, longCall("user:ann", callstatus.Denied)).ArgumentsOmitted, true)

		useUp(t, first, "user:bob", callstatus.Denied)
		must(t, first.Close())
		equal(t, stored(t, second, longCall("user:bob", callstatus.Denied)).ArgumentsOmitted, true)

		must(t, second.Close())
		third := openSmall(s)
		equal(t, stored(t, third, longCall("user:bob", callstatus.Denied)).ArgumentsOmitted, true)
		s.Sleep(24 * time.Hour)
		useUp(t, third, "user:bob", callstatus.Denied)
	})
}

func TestFailedAttemptsPastTheirAllowanceAreCounted(t *testing.T) {
	l := openSmall(audittest.NewStore(t))
	for n := range 50 {
		must(t, l.FailedAttempt(audit.Event{Kind: "sign_in_failed", Detail: map[string]string{"address": fmt.Sprint("192.0.2.", n)}}))
	}
	var records, attempts int64
	for e, err := range l.Reader.Export(context.Background(), query.Filter{}) {
		must(t, err)
		records++
		attempts += max(e.Count, 1)
	}
	if records > 10 || attempts != 50 {
		t.Errorf("%d records stand for %d attempts", records, attempts)
	}
}

func TestAPersonWhoHasUsedUpTheirChangesCanStillSignIn(t *testing.T) {
	l := openSmall(audittest.NewStore(t))
	must(t, l.Admit("user:ann", 1000))
	equal(t, errors.Is(l.Admit("user:ann", 1), audit.ErrAllowance), true)
	must(t, l.AdmitSignIn("user:ann", 1))
	must(t, l.Admit("user:bob", 1))
}

// countRecords returns how many entries the log has, and how many calls or events they stand for.
func countRecords(t *testing.T, l *audittest.Log) (records, total int64) {
	t.Helper()
	for e, err := range l.Reader.Export(t.Context(), query.Filter{}) {
		must(t, err)
		records++
		total += max(e.Count, 1)
	}
	return records, total
}

func TestReadingTheLogAfterEachRefusalDoesNotMakeARecordOfEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openSmall(audittest.NewStore(t))
		for range 2 * audit.EarlyWrites {
			l.RateLimited(longCall("user:ann", callstatus.Denied))
			countRecords(t, l)
		}
		time.Sleep(time.Second)
		records, total := countRecords(t, l)
		if records != audit.EarlyWrites+1 || total != 2*audit.EarlyWrites {
			t.Errorf("%d records stand for %d refusals", records, total)
		}
	})
}

func TestSideEffectsPastAPersonsAllowanceAreCounted(t *testing.T) {
	l := openSmall(audittest.NewStore(t))
	for range 50 {
		must(t, l.SideEffect("ann", audit.Event{Kind: "action_added", Project: "p"}))
	}
	before, _ := countRecords(t, l)
	must(t, l.SideEffect("bob", audit.Event{Kind: "action_added", Project: "p"}))
	must(t, l.SideEffect("bob", audit.Event{Kind: "action_added", Project: "p"}))
	records, total := countRecords(t, l)
	if before > 10 || records != before+2 || total != 52 {
		t.Errorf("there were %d records, and now %d stand for %d events", before, records, total)
	}
}
