package audit

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"gatehouse/internal/store/sqlite"
)

// sql changes the database behind the store's back.
func (r *rig) sql(statement string, args ...any) {
	db, err := sql.Open("sqlite", filepath.Join(r.dir, sqlite.FileName))
	must(r.t, err)
	_, err = db.ExecContext(r.t.Context(), statement, args...)
	must(r.t, errors.Join(err, db.Close()))
}

// rewrite replaces the first chain by one block. change sees record n at index n.
func (r *rig) rewrite(l *Log, change func(lines []string) []string) {
	blocks, err := r.Read(r.t.Context(), l.chain.log, 1, 100)
	must(r.t, err)
	lines := []string{""}
	for _, b := range blocks {
		lines = slices.AppendSeq(lines, strings.Lines(string(b.Data)))
	}
	r.sql(`DELETE FROM blocks WHERE id >> 40 = 1; INSERT INTO blocks VALUES ((1 << 40) + 1, ?)`, []byte(strings.Join(change(lines), "")))
}

// history returns a closed chain whose records 2 to 9 are the calls c2 to c9.
func (r *rig) history() *Log {
	l := r.open()
	for seq := 2; seq <= 9; seq++ {
		must(r.t, l.Record(call(fmt.Sprint("c", seq), "denied"), false))
	}
	must(r.t, l.Close())
	return l
}

func problems(t *testing.T, l *Log, heads []Head) string {
	report, err := l.Verify(t.Context(), Verification{Heads: heads})
	must(t, err)
	equal(t, report.OK, len(report.Problems) == 0)
	return brief(report)
}

func brief(report Report) string {
	var words []string
	for _, p := range report.Problems {
		words = append(words, strings.TrimSpace(fmt.Sprintf("%s %d-%d %s", p.Fault, p.Seq, p.Through, p.ExecutionID)))
	}
	return strings.NewReplacer(" 0-0", "", "-0", "").Replace(strings.Join(words, ", "))
}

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
		r := newRig(t)
		old := r.history()
		l := r.open()
		r.rewrite(old, c.change)
		equal(t, problems(t, l, nil), c.want)
	}
}

func TestEveryByteIsCovered(t *testing.T) {
	r := newRig(t)
	l := r.history()
	blocks, err := r.Read(t.Context(), l.chain.log, 2, 1)
	must(t, err)
	text := bytes.TrimSpace(blocks[0].Data)
	s := newSigner(r.key, l.chain.id)
	equal(t, []bool{s.signed(parseLine(text)), newSigner(r.key, "another chain").signed(parseLine(text))}, []bool{true, false})
	for i := range text {
		changed := bytes.Clone(text)
		changed[i] ^= 1
		if s.signed(parseLine(changed)) || s.signed(parseLine(text[:i])) {
			t.Errorf("a change at byte %d passed", i)
		}
	}
}

func TestHeadsGivenFindACutTail(t *testing.T) {
	r := newRig(t)
	old := r.history()
	heads := verified(t, old).Heads
	r.rewrite(old, func(l []string) []string { return l[:9] })
	l := r.open()
	equal(t, problems(t, l, nil), "")
	equal(t, problems(t, l, heads), "cut 9")
	equal(t, problems(t, l, []Head{{Chain: heads[0].Chain, Seq: 5, MAC: noMAC}}), "edited 5 c5")
	equal(t, problems(t, l, []Head{{Chain: "gone", Seq: 5, MAC: noMAC}}), "chain_removed")
}

func TestVerifyMissesNoChain(t *testing.T) {
	const log, registration = `DELETE FROM blocks WHERE id >> 40 = 1;`, `DELETE FROM records WHERE key = (SELECT min(key) FROM records);`
	for statement, want := range map[string]string{log: "chain_removed", registration: "unregistered", log + registration: "chain_removed"} {
		r := newRig(t)
		r.history()
		l := r.open()
		r.sql(statement)
		equal(t, problems(t, l, nil), want)
	}
}

func TestAProcessThatDiedWhileOpeningIsNoFault(t *testing.T) {
	r := newRig(t)
	r.syncFails.Store(true)
	_, err := Open(t.Context(), r, r.key, zerolog.Nop())
	equal(t, errors.Is(err, errDown), true)
	r.syncFails.Store(false)
	equal(t, len(verified(t, r.open()).Heads), 2)
}

func TestACopiedOutcomeCannotBeChanged(t *testing.T) {
	for _, statement := range []string{
		`UPDATE records SET value = CAST(replace(CAST(value AS TEXT), 'denied', 'ok') AS BLOB) WHERE kind = 'audit_outcome'`,
		`DELETE FROM records WHERE kind = 'audit_outcome'`,
	} {
		r := newRig(t)
		l := r.open()
		must(
			t,
			errors.Join(l.Record(call("held", "pending_approval"), true), l.FinishDurably(Outcome{ExecutionID: "held", Status: "denied"})),
		)
		r.sql(statement)
		equal(t, story(t, l, Filter{}), "held:pending_approval")
		equal(t, problems(t, l, nil), "edited 3 held")
	}
}

func TestExportGoesOnPastDamageAndSaysSo(t *testing.T) {
	r := newRig(t)
	l := r.history()
	r.rewrite(l, func(l []string) []string {
		l[3], l[5] = "garbage\n", strings.Replace(l[5], `"read"`, "read", 1)
		return l
	})
	var out bytes.Buffer
	err := WriteJSONL(&out, l.Export(t.Context(), Filter{}))
	equal(t, []any{errors.Is(err, ErrDamaged), strings.Count(out.String(), "\n")}, []any{true, 6})
}

func TestProblemAsASentence(t *testing.T) {
	equal(
		t,
		Problem{Fault: Edited, Chain: "c", Seq: 4, ExecutionID: "\x1b[2J"}.String(),
		`chain "c", record 4 (execution "\x1b[2J"): not as it was written`,
	)
	equal(t, Problem{Fault: Cut, Chain: "c", Seq: 4, Through: 6}.String(), `chain "c", records 4 to 6: cut off the end`)
}
