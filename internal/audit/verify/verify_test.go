package verify_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/audittest"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/audit/verify"
)

var (
	must  = audittest.Must
	equal = audittest.Equal
	call  = audittest.Call
)

func TestVerifyNamesTheRecord(t *testing.T) {
	type change = func([]string) []string
	edit := func(seq int, old, now string) change {
		return func(l []string) []string { l[seq] = strings.Replace(l[seq], old, now, 1); return l }
	}
	swap := func(a, b int) change { return func(l []string) []string { l[a], l[b] = l[b], l[a]; return l } }
	remove := func(a, b int) change { return func(l []string) []string { return slices.Delete(l, a, b+1) } }
	for _, c := range []struct {
		change change
		want   string
	}{
		{swap(1, 1), ""},
		{edit(4, "denied", "ok"), "edited 4 c4"},
		{edit(4, `"seq":4`, `"seq":6`), "edited 4 c4"},
		{edit(4, `"mac":"`, `"mac":"0`), "edited 4 c4"},
		{edit(9, "ann", "bob"), "edited 9 c9"},
		{edit(1, "{", "garbage"), "edited 1"},
		{remove(4, 4), "removed 4"},
		{remove(1, 3), "removed 1-3"},
		{remove(8, 9), "cut 8-9"},
		{swap(4, 5), "moved 5 c5, moved 4 c4"},
		{swap(3, 7), "moved 7 c7, moved 3 c3"},
		{swap(2, 9), "moved 9 c9, moved 2 c2"},
		{func(l []string) []string { return slices.Insert(l, 7, l[3]) }, "repeated 3 c3"},
	} {
		s := audittest.NewStore(t)
		old := s.History()
		l := s.Open()
		s.Rewrite(old, c.change)
		equal(t, l.Problems(verify.Options{}), c.want)
	}
}

func TestHeadsGivenFindACutTail(t *testing.T) {
	s := audittest.NewStore(t)
	old := s.History()
	heads := old.Verified().Heads
	s.Rewrite(old, func(l []string) []string { return l[:9] })
	l := s.Open()
	equal(t, l.Problems(verify.Options{}), "")
	equal(t, l.Problems(verify.Options{Heads: heads}), "cut 9")
	equal(t, l.Problems(verify.Options{Heads: []chain.Head{{Chain: heads[0].Chain, Seq: 5, MAC: strings.Repeat("0", 32)}}}), "edited 5 c5")
	equal(t, l.Problems(verify.Options{Heads: []chain.Head{{Chain: "gone", Seq: 5, MAC: strings.Repeat("0", 32)}}}), "chain_removed")
}

func TestVerifyMissesNoChain(t *testing.T) {
	const log, registration = `DELETE FROM blocks WHERE id >> 40 = 1;`, `DELETE FROM records WHERE key = (SELECT min(key) FROM records);`
	for statement, want := range map[string]string{log: "chain_removed", registration: "unregistered", log + registration: "chain_removed"} {
		s := audittest.NewStore(t)
		s.History()
		l := s.Open()
		s.SQL(statement)
		equal(t, l.Problems(verify.Options{}), want)
	}
}

func TestAProcessThatDiedWhileOpeningIsNoFault(t *testing.T) {
	s := audittest.NewStore(t)
	s.SyncFails.Store(true)
	_, err := audit.Open(t.Context(), s, s.Key, zerolog.Nop())
	equal(t, errors.Is(err, audittest.ErrDown), true)
	s.SyncFails.Store(false)
	equal(t, len(s.Open().Verified().Heads), 2)
}

func TestACopiedOutcomeCannotBeChanged(t *testing.T) {
	for _, statement := range []string{
		`UPDATE records SET value = CAST(replace(CAST(value AS TEXT), 'denied', 'ok') AS BLOB) WHERE kind = 'audit_outcome'`,
		`DELETE FROM records WHERE kind = 'audit_outcome'`,
	} {
		s := audittest.NewStore(t)
		l := s.Open()
		must(
			t,
			errors.Join(
				l.Record(call("held", "pending_approval"), true),
				l.FinishDurably(audit.Outcome{ExecutionID: "held", Status: "denied"}),
			),
		)
		s.SQL(statement)
		equal(t, l.Summary(query.Filter{}), "held:pending_approval")
		equal(t, l.Problems(verify.Options{}), "edited 3 held")
	}
}

func TestProblemAsASentence(t *testing.T) {
	equal(t, verify.Problem{Fault: verify.Edited, Chain: "c", Seq: 4, ExecutionID: "\x1b[2J"}.String(),
		`chain "c", record 4 (execution "\x1b[2J"): not as it was written`,
	)
	equal(t, verify.Problem{Fault: verify.Cut, Chain: "c", Seq: 4, Through: 6}.String(), `chain "c", records 4 to 6: cut off the end`)
}
