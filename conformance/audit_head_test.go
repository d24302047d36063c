package conformance

import (
	"os"
	"path/filepath"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/audit"
	"gatehouse/internal/audit/verify"
	"gatehouse/internal/store/sqlite"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

const (
	newestBlock = `DELETE FROM blocks WHERE id = (SELECT max(id) FROM blocks)`
	everyChain  = `DELETE FROM blocks; DELETE FROM logs; DELETE FROM records WHERE kind LIKE 'audit%'`
)

// verifyFinds starts a stopped gateway twice, and expects the same fault from each run.
func verifyFinds(t *testing.T, g *harness.Gateway, fault string) {
	t.Helper()
	for range 2 {
		g.Start()
		gatewaytest.Contains(t, auditFails(t, g, 1, "verify"), fault)
		g.Stop()
	}
}

func TestVerifyFindsTheNewestRecordsRemoved(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		statement, file, fault string
	}{
		"the newest":         {statement: newestBlock, fault: "cut off the end"},
		"all":                {statement: everyChain, fault: "the whole chain was removed"},
		"with the head gone": {statement: newestBlock, file: "removed", fault: "the head file was missing"},
		"all, and the head":  {statement: everyChain, file: "removed", fault: "the head file was missing"},
		"with a forged head": {statement: newestBlock, file: `{"heads":[]}`, fault: "the head file was missing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			hold(s.client, `{"text":"the last word"}`)
			s.Kill()
			inSQLite(t, s.Gateway, c.statement)
			gatewaytest.Check(t, os.Remove(filepath.Join(s.Data, sqlite.JournalName))) // It would bring the record back.
			path := filepath.Join(s.Data, audit.HeadFile)
			switch c.file {
			case "":
			case "removed":
				gatewaytest.Check(t, os.RemoveAll(path))
			default:
				gatewaytest.Check(t, os.WriteFile(path, []byte(c.file), 0o600))
			}
			verifyFinds(t, s.Gateway, c.fault)
		})
	}
}

func TestVerifyFindsADatabasePutBack(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Stop()
	older := gatewaytest.ReadFile(t, s.Data, sqlite.FileName)
	s.Start()
	s.Connect(s.token, gatewaytest.Modern).Call(getNote, `{"id":1}`).Is("ok")
	s.Stop()
	gatewaytest.Check(t, os.WriteFile(filepath.Join(s.Data, sqlite.FileName), []byte(older), 0o600))
	// Neither a new key nor an archive makes the loss be forgotten.
	s.Run("key", "rotate")
	s.Start()
	s.Run("audit", "archive", "all.jsonl", "--before", "2999-01-01")
	s.Stop()
	verifyFinds(t, s.Gateway, "the whole chain was removed")
}

func TestTheHeadRaisesNoFalseAlarm(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	callAndVerify := func() {
		t.Helper()
		s.Connect(s.token, gatewaytest.Modern).Call(getNote, `{"id":1}`).Is("ok")
		gatewaytest.Contains(t, s.Run("audit", "verify"), "ok: ")
	}
	callAndVerify()
	s.Kill()
	s.Start()
	s.Run("audit", "archive", "all.jsonl", "--before", "2999-01-01")
	s.Stop()
	s.Run("key", "rotate")
	s.Start()
	s.Run("backup", "earlier.backup")
	callAndVerify()
	s.Stop()

	// The head of the records after the backup is still in the folder.
	gatewaytest.Check(t, os.Remove(filepath.Join(s.Data, sqlite.FileName)))
	s.Run("restore", "earlier.backup")
	s.Start()
	gatewaytest.Contains(t, s.Run("audit", "verify", "all.jsonl"), "hold every record")
}

func TestAnyReplicaFindsAnothersRecordsRemoved(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	stays := harness.New(t, notesManifest(notes)).OnStore(redis.URL).Start()
	stays.Run("backup", "earlier.backup")
	gone := stays.Replica().Start()
	gone.Connect(gone.Token().Secret, gatewaytest.Modern).Call(getNote, `{"id":1}`).Is("ok")
	gone.Stop()
	chain := lastOf(gatewaytest.Decode[verify.Report](t, stays.Run("audit", "verify", "--json")).Heads).Chain
	newest := redis.Do("GET", redis.Do("KEYS", "*"+chain+"*last"))
	redis.Do("XDEL", redis.Do("KEYS", "*"+chain+"*blocks"), newest+"-0")
	redis.Do("DECR", redis.Do("KEYS", "*"+chain+"*last"))
	gatewaytest.Contains(t, auditFails(t, stays, 1, "verify"), chain, "cut off the end")
	stays.Stop()
	verifyFinds(t, stays, chain)

	// Both folders have heads that are later than the backup.
	redis.Do("FLUSHALL")
	stays.Run("restore", "earlier.backup")
	for _, g := range []*harness.Gateway{stays, gone, stays.Replica()} {
		gatewaytest.Contains(t, g.Start().Run("audit", "verify"), "ok: ")
	}
}
