package chaos

import (
	"database/sql"
	"fmt"
	"maps"
	"path/filepath"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/store/sqlite"
	"gatehouse/server/gateway/gatewaytest"
)

// sabotage breaks each guarantee once, after a sound run on SQLite, to see that the check notices.
func (r *rig) sabotage(g *harness.Gateway, sound *evidence) {
	if r.t.Failed() {
		return
	}
	direct := gatewaytest.NewRaw(r.t, r.notes.URL, "none", gatewaytest.Modern)
	// bypass sends a call to the downstream as a faulty gateway would.
	bypass := func(e *evidence, c call) {
		direct.Call(c.tool, fmt.Sprintf(`{"id":%d}`, c.number))
		e.ledger[c] = r.ledger()[c]
	}
	ran := r.find(sound, func(s story) bool { return s.approved && sound.requests[s.request] == "ok" })
	unapproved := r.find(sound, func(s story) bool { return s.denied || !s.pressed })

	for _, breach := range []struct {
		guarantee string
		commit    func(*evidence)
	}{
		{recorded, func(e *evidence) { bypass(e, call{write, -1}) }},
		{once, func(e *evidence) { bypass(e, ran) }},
		{authorised, func(e *evidence) { bypass(e, unapproved) }},
		{concluded, func(e *evidence) { e.requests[e.stories[ran.number].request] = "pending" }},
		{truthful, func(e *evidence) { delete(e.ledger, ran) }},
		{verified, func(e *evidence) { editRecords(r.t, g); e.problems = r.verify() }},
	} {
		e := *sound
		e.ledger = maps.Clone(sound.ledger)
		e.requests = maps.Clone(sound.requests)
		breach.commit(&e)
		if e.judge()[breach.guarantee] == nil {
			r.t.Errorf("the check missed a breach of: %s", breach.guarantee)
		}
	}
}

// find returns a held call whose story fits.
func (r *rig) find(e *evidence, fits func(story) bool) call {
	for number, s := range e.stories {
		if fits(s) {
			return call{held, number}
		}
	}
	r.t.Fatal("the run has no held call to sabotage")
	return call{}
}

// editRecords passes the log's writes off as reads.
func editRecords(t *testing.T, g *harness.Gateway) {
	t.Helper()
	g.Stop()
	db, err := sql.Open("sqlite", filepath.Join(g.Data, sqlite.FileName))
	if err != nil {
		t.Fatal(err)
	}
	_, err = db.Exec(
		`UPDATE blocks SET data = CAST(replace(data, '"risk":"write"', '"risk":"read"') AS BLOB) WHERE instr(data, '"risk":"write"')`,
	)
	db.Close()
	if err != nil {
		t.Fatal(err)
	}
	g.Start()
}
