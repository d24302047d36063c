package verify_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"gatehouse/internal/audit/verify"
	"gatehouse/internal/store/sqlite"
	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func TestVerifyNamesARecordChangedInTheFile(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "policies: [{match: '*delete*', action: block}]")
	var ids []string
	for range 4 {
		ids = append(ids, s.Client.Call(gatewaytest.DeleteNote, `{"id": 1}`).Is("denied", "policy_block").ExecutionID)
	}
	s.VerifyAudit() // Reading the log moves its latest records into the database.
	db, err := sql.Open("sqlite", filepath.Join(s.Data, sqlite.FileName)+"?_pragma=busy_timeout(5000)")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	// A refused call that is made alone is one record in one row.
	var rows [2]int64
	var records [2]string
	for i := range rows {
		row := db.QueryRowContext(t.Context(), `SELECT id, data FROM blocks WHERE instr(CAST(data AS TEXT), ?)`, ids[i+1])
		must(t, row.Scan(&rows[i], &records[i]))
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
	problems := func() string {
		report := gatewaytest.Decode[verify.Report](t, s.API("POST /v1/audit/verify", "{}"))
		equal(t, report.OK, false)
		return fmt.Sprint(report.Problems)
	}

	store(strings.Replace(records[0], `"id":1`, `"id":2`, 1))
	gatewaytest.Contains(t, problems(), named(0)+": not as it was written")
	store("")
	gatewaytest.Contains(t, problems(), fmt.Sprintf("record %d: removed", seq))
	trimmed := s.TryAPI("POST /v1/audit/archive", s.API("GET /v1/audit/archive?before=2999-01-01", ""))
	equal(t, trimmed.Status, http.StatusConflict)
	gatewaytest.Contains(t, trimmed.Body, "nothing was removed")
	store(records[1], records[0])
	gatewaytest.Contains(t, problems(), named(0)+": out of order", named(1)+": out of order")
	store(records[:]...)
	s.VerifyAudit()
}
