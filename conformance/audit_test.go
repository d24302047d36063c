package conformance

import (
	"database/sql"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // to change the store behind the gateway's back

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

type auditPage struct {
	Entries []gatewaytest.Record `json:"entries"`
	Next    string               `json:"next"`
}

// auditIDs returns the execution ids that `audit ls` lists with these flags, newest first.
func auditIDs(t *testing.T, g *harness.Gateway, flags ...string) (ids []string) {
	t.Helper()
	for _, e := range gatewaytest.Decode[auditPage](t, g.Run(append([]string{"audit", "ls", "--json"}, flags...)...)).Entries {
		ids = append(ids, e.ExecutionID)
	}
	return ids
}

// auditFails runs an audit command that must exit with a code, and returns its output.
func auditFails(t *testing.T, g *harness.Gateway, code int, args ...string) string {
	t.Helper()
	p := g.Command(append([]string{"audit"}, args...)...)
	if got := p.Wait(); got != code {
		t.Fatalf("audit %v exited with %d, want %d:\n%s", args, got, code, p.Output())
	}
	return p.Output()
}

func TestVerifyNamesARecordChangedInTheFile(t *testing.T) {
	t.Parallel()
	s := newScene(t, "policies: [{match: '*delete*', action: block}]")
	var ids []string
	for range 4 {
		ids = append(ids, s.client.Call(deleteNote, `{"id": 1}`).Is("denied", "policy_block").ExecutionID)
	}
	s.Run("audit", "verify") // Reading the log moves its latest records into the database.
	db, err := sql.Open("sqlite", filepath.Join(s.Data, "gatehouse.db")+"?_pragma=busy_timeout(5000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	// A refused call that is made alone is one record in one row.
	var rows [2]int64
	var records [2]string
	for i := range rows {
		if err := db.QueryRowContext(
			t.Context(),
			`SELECT id, data FROM blocks WHERE instr(CAST(data AS TEXT), ?)`,
			ids[i+1],
		).Scan(
			&rows[i],
			&records[i],
		); err != nil {
			t.Fatal(err)
		}
	}
	store := func(texts ...string) {
		for i, text := range texts {
			_, err := db.ExecContext(t.Context(), `DELETE FROM blocks WHERE id = ?`, rows[i])
			if err == nil && text != "" {
				_, err = db.ExecContext(t.Context(), `INSERT INTO blocks VALUES (?, ?)`, rows[i], []byte(text))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	seq := gatewaytest.Decode[struct {
		Seq int `json:"seq"`
	}](t, records[0]).Seq
	named := func(i int) string { return fmt.Sprintf("record %d (execution %q)", seq+i, ids[i+1]) }

	store(strings.Replace(records[0], `"id":1`, `"id":2`, 1))
	gatewaytest.Contains(t, auditFails(t, s.Gateway, 1, "verify"), named(0)+": not as it was written")
	store("")
	gatewaytest.Contains(t, auditFails(t, s.Gateway, 1, "verify"), fmt.Sprintf("record %d: removed", seq))
	gatewaytest.Contains(t, auditFails(t, s.Gateway, 1, "archive", "old.jsonl", "--before", "2999-01-01"), "nothing was removed")
	store(records[1], records[0])
	gatewaytest.Contains(t, auditFails(t, s.Gateway, 1, "verify"), named(0)+": out of order", named(1)+": out of order")
	store(records[:]...)
	gatewaytest.Contains(t, s.Run("audit", "verify"), "ok: ")
}

func TestArchivingFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	old := s.client.Call(getNote, `{"id": 1}`).Is("ok", "")
	s.Restart()
	s.client = s.Connect(s.token, gatewaytest.Modern)
	held := hold(s.client, `{"text": "wait for me"}`)

	gatewaytest.Contains(t, s.Run("audit", "archive", "none.jsonl", "--before", "30d"), "nothing to archive")
	gatewaytest.Contains(t, auditFails(t, s.Gateway, 2, "archive", "none.jsonl"), "before")
	gatewaytest.Contains(t, auditFails(t, s.Gateway, 2, "archive", "gatehouse.yaml", "--before", "1s"), "left as it is")
	gatewaytest.Contains(t, auditFails(t, s.Gateway, 1, "archive", "no/such/folder.jsonl", "--before", "2999-01-01"), "nothing was removed")
	first := s.Command("audit", "archive", "first.jsonl", "--before", "2999-01-01")
	equal(t, "the exit code", first.Wait(), 0)
	gatewaytest.Contains(t, first.Output(), "Moved ", held.ExecutionID+`" has no outcome yet`)
	equal(t, "what is left", fmt.Sprint(auditIDs(t, s.Gateway, "--connector", "notes")), fmt.Sprint([]string{held.ExecutionID}))
	gatewaytest.Contains(t, auditFails(t, s.Gateway, 2, "archive", "first.jsonl", "--before", "2999-01-01"), "name a new file")

	// A run that was interrupted once its file was written is finished by the next.
	s.owner.Deny(held.ApprovalURL)
	s.Recorded(held, "denied")
	s.WriteFile("second.jsonl", s.REST(s.Token("--audience", "api").Secret, "GET /v1/audit/archive?before=2999-01-01", "").Body)
	equal(t, "calls before the rerun", len(s.Audit("call")), 1)
	s.Run("audit", "archive", "second.jsonl", "--before", "2999-01-01")
	s.Restart()
	equal(t, "calls after it", len(s.Audit("call")), 0)

	gatewaytest.Contains(t, s.Run("audit", "verify"), "ok: ", "archived records")
	gatewaytest.Contains(t, s.Run("audit", "verify", "--alone", "second.jsonl"), "in 1 archive")
	gatewaytest.Contains(t, s.Run("audit", "verify", "second.jsonl", "first.jsonl"), "hold every record")
	gatewaytest.Contains(t, auditFails(t, s.Gateway, 1, "verify", "second.jsonl"), "in an archive that was not given")
	text, err := os.ReadFile(filepath.Join(s.Dir, "first.jsonl"))
	if _, absent := os.Stat(filepath.Join(s.Dir, "none.jsonl")); err != nil || !errors.Is(absent, os.ErrNotExist) {
		t.Fatal(err, absent)
	}
	s.WriteFile("changed.jsonl", strings.Replace(string(text), `"id":1`, `"id":2`, 1))
	gatewaytest.Contains(t, auditFails(t, s.Gateway, 1, "verify", "--alone", "changed.jsonl"), old.ExecutionID, "not as it was written")
}

func TestReadingTheAuditLog(t *testing.T) {
	t.Parallel()
	const (
		spelled = `=1+1<img src=x id=injected>\u001b[2J\u202eevil`
		label   = "=SUM(A1)<b id=injected>"
	)
	s := newScene(
		t,
		"    auth: {type: bearer}",
		"policies: [{match: '*delete*', action: block}]",
		"agents: {triage: {connectors: [notes]}}",
	)
	s.Credential("notes", "a-long-secret", "--label", label)
	mel := s.AddMembers("default", "mel@example.com")[0]
	agent := s.Connect(s.Token("--agent", "triage", "--name", label).Secret, gatewaytest.Modern)
	for i := range 55 {
		agent.Call(getNote, fmt.Sprintf(`{"id": %d}`, i)).Is("ok", "")
	}
	tail := s.Command("audit", "tail", "-n", "1", "--connector", "notes")
	tail.Expect("agent:triage")
	revocable := s.Token("--audience", "api")
	s.Env = append(s.Env, "GATEHOUSE_TOKEN="+revocable.Secret)
	remote := s.Command("audit", "tail", "--json", "--server", s.URL)
	s.Env = s.Env[:len(s.Env)-1]
	remote.Expect("execution_id")
	s.Run("tokens", "revoke", revocable.ID)
	equal(t, "the exit code of a tail whose token was revoked", remote.Wait(), 1)

	member := s.Connect(mel.MCP, gatewaytest.Modern)
	blocked := member.Call(deleteNote, `{"id": 1}`).Is("denied", "policy_block")
	s.client.Call("call_connector", `{"tool": "notes.`+spelled+`"}`)
	held := hold(agent, `{"to": "ana@example.com", "text": "`+spelled+`", "password": "hunter2"}`)
	s.owner.Approve(held.ApprovalURL)
	s.Recorded(held, "ok")
	staysText := func(what, text string) {
		t.Helper()
		lacks(t, what, text, "\x1b", "\u202e", "hunter2")
		gatewaytest.Contains(t, text, `\u202eevil`)
	}

	t.Run("terminal", func(t *testing.T) {
		tail.Expect(`ok .*` + held.ExecutionID)
		equal(t, "the exit code of a tail that is stopped", tail.Stop(), 0)
		gatewaytest.Contains(t, tail.Stdout(), "pending_approval", blocked.ExecutionID)
		story := s.Run("audit", "show", held.ExecutionID)
		gatewaytest.Contains(t, story, "pending_approval", "approved by "+ownerName, label, "default_mode")
		for what, text := range map[string]string{
			"tail": tail.Stdout(), "show": story, "ls": s.Run("audit", "ls"), "ls --json": s.Run("audit", "ls", "--json"), "export": s.Run("audit", "export"),
		} {
			staysText(what, text)
		}
		equal(
			t,
			"the filtered list",
			fmt.Sprint(
				auditIDs(t, s.Gateway, "--caller", "user:Mel@example.com", "--account", label, "--status", "denied", "--since", "1h"),
			),
			fmt.Sprint([]string{blocked.ExecutionID}),
		)
		page := gatewaytest.Decode[auditPage](t, s.Run("audit", "ls", "--json", "--status", "ok"))
		equal(
			t,
			"the two pages",
			[2]int{len(page.Entries), len(auditIDs(t, s.Gateway, "--status", "ok", "--cursor", page.Next))},
			[2]int{50, 6},
		)
		gatewaytest.Contains(t, auditFails(t, s.Gateway, 2, "ls", "--status", "okay"), "choose from ok, error")
		gatewaytest.Contains(t, auditFails(t, s.Gateway, 2, "ls", "--since", "lately"), "7d")
	})

	t.Run("csv", func(t *testing.T) {
		for _, text := range []string{s.Run("audit", "export", "--format", "csv"), s.owner.Look(s.URL + "/audit/export").Body} {
			staysText("the CSV", text)
			rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
			cells := slices.Concat(rows...)
			formula := slices.ContainsFunc(cells, func(cell string) bool { return strings.HasPrefix(cell, "=") })
			if err != nil || formula || !slices.Contains(cells, "'"+label) {
				t.Errorf("got %v in\n%s", err, text)
			}
		}
	})

	t.Run("a member reads only their own", func(t *testing.T) {
		for _, text := range []string{
			mel.Look(s.URL + "/audit").Body, mel.Look(s.URL + "/audit/export").Body,
			s.REST(mel.API, "GET /v1/audit", "").Body, s.REST(mel.API, "GET /v1/audit/tail?limit=99&wait=0", "").Body,
		} {
			gatewaytest.Contains(t, text, blocked.ExecutionID)
			lacks(t, "a member's log", text, "triage", held.ExecutionID)
		}
	})

	t.Run("browser", func(t *testing.T) {
		b := harness.NewBrowser(t)
		inspect := func(name string) {
			t.Helper()
			b.Inspect(name)
			staysText(name, b.Text())
			equal(t, "markup in "+name, b.Script(`String(document.querySelector("#injected"))`), "null")
		}
		rows := func() string { return b.Script(`String(document.querySelectorAll("tbody tr").length)`) }
		b.Open(s.URL + "/audit")
		b.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
		inspect("audit")
		b.Type("caller", "agent:triage")
		b.Press("#filter")
		equal(t, "rows on the first page", rows(), "50")
		b.Press("[rel=next]")
		equal(t, "rows on the second", rows(), "6")
		b.Press(".pager a")
		b.Press("tbody a")
		inspect("audit-call")
		gatewaytest.Contains(t, b.Text(), "Held", "Approved by", gatewaytest.OwnerEmail, "Succeeded", label, "[masked]", held.ExecutionID)
		b.Open(s.URL + "/audit?caller=group:sales")
		b.Inspect("audit-mistake")
		gatewaytest.Contains(t, b.Text(), "names one caller")
	})
}
