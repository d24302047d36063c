package conformance

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"gatehouse/conformance/harness"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/sqlite"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

func masterKey(fill byte) string {
	return base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{fill}, 32))
}

// isRefused waits for a command that must fail with these words.
func isRefused(t *testing.T, p *testenv.Process, words ...string) {
	t.Helper()
	if p.Wait() == 0 {
		t.Fatalf("%s succeeded", p)
	}
	gatewaytest.Contains(t, p.Output(), words...)
}

// loseData stops g and moves it to a data folder that is not there yet, with its key in GATEHOUSE_KEY.
func loseData(t *testing.T, g *harness.Gateway) {
	t.Helper()
	g.Stop()
	g.Env = append(g.Env, "GATEHOUSE_KEY="+gatewaytest.ReadFile(t, g.Data, seal.FileName))
	g.Data = filepath.Join(t.TempDir(), "restored")
}

// inSQLite runs a statement on a stopped gateway's database.
func inSQLite(t *testing.T, g *harness.Gateway, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(g.Data, sqlite.FileName))
	gatewaytest.Check(t, err)
	_, err = db.ExecContext(t.Context(), statement)
	gatewaytest.Check(t, err)
	gatewaytest.Check(t, db.Close())
}

func TestRestoreRepeatsNothing(t *testing.T) {
	t.Parallel()
	const secret = "the-projects-own-credential"
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.Start(t, notesManifest(notes, "    auth: {type: bearer}"))
	g.Credential("notes", secret)
	g.Run("audit", "archive", "old.jsonl", "--before", "2999-01-01")
	s := enter(g, notes)
	done := hold(s.client, `{"text": "done"}`)
	pending := hold(s.client, `{"text": "pending"}`)
	running := hold(s.client, `{"text": "running"}`)
	s.owner.Approve(done.ApprovalURL)
	s.client.Await(done).Is("ok")
	release := make(chan struct{})
	notes.On("send_note", func(e *gatewaytest.Exchange) {
		select {
		case <-release:
			e.Pass()
		case <-e.Gone:
		}
	})
	var approving sync.WaitGroup
	approving.Go(func() { s.owner.Approve(running.ApprovalURL) })
	gatewaytest.Eventually(t, "the approved call", func() bool { return len(notes.Calls("send_note")) == 2 })
	invite := regexp.MustCompile(`http://\S+`).FindString(g.Run("users", "invite", "new@example.com"))
	revoked := g.Token()
	exchange := unspentCode(t, s)

	g.Run("backup", "one.backup")
	lacks(
		t,
		"the backup",
		g.ReadFile("one.backup"),
		secret,
		gatewaytest.OwnerEmail,
		strings.TrimSpace(gatewaytest.ReadFile(t, g.Data, seal.FileName)),
	)
	isRefused(t, g.Command("backup", "one.backup"), "exists", "name a new file")
	close(release)
	approving.Wait()
	s.owner.Approve(pending.ApprovalURL)
	s.client.Await(pending).Is("ok")
	g.Accept("new@example.com", invite)
	g.Run("tokens", "revoke", revoked.ID)
	gatewaytest.Check(t, exchange())

	loseData(t, g)
	gatewaytest.Contains(t, g.Run("restore", "one.backup", "--keep-tokens"), "Ended 2 held calls as unknown")
	g.Start()
	client := g.Connect(s.token, gatewaytest.Modern)
	client.Await(done).Is("ok").Says("done")
	equal(t, "the old session's sign-in form", s.owner.Look(pending.ApprovalURL).Has("password"), true)
	for _, held := range []gatewaytest.Result{pending, running} {
		client.Await(held).Is("unknown").Says("restored from a backup", "do not send it again")
		page := s.owner.Open(held.ApprovalURL)
		gatewaytest.Contains(t, page.Text, "restored from a backup")
		equal(t, "the decision's buttons", page.Has("decision"), false)
		equal(t, "the recorded reason", g.Recorded(held, "unknown").Reason, "restored")
	}
	client.Call(sendNote, `{"text": "pending"}`).Is("unknown")
	notes.Saw(3, "send_note")
	gatewaytest.Contains(t, gatewaytest.NewPerson(t, g.URL, "new@example.com", "").Look(invite).Text, "used already")
	gatewaytest.Contains(t, fmt.Sprint(exchange()), "invalid_grant")
	g.Connect(revoked.Secret, gatewaytest.Modern).Call(getNote, `{}`).Is("ok")
	equal(t, "the credential", notes.Saw(1, "get_note")[0].Header.Get("Authorization"), "Bearer "+secret)
	equal(t, "the restore's records", len(g.Audit("backup_restored")), 1)
	g.Run("audit", "verify", "old.jsonl")

	g.Stop()
	g.Data = t.TempDir()
	g.Run("restore", "one.backup", "--end-tokens")
	g.Start()
	for _, token := range []string{revoked.Secret, s.token} {
		req := gatewaytest.NewRequest(t, http.MethodPost, g.MCP, "{}")
		req.Header.Set("Authorization", "Bearer "+token)
		equal(t, "the status for an ended token", gatewaytest.Do(t, req).Status, http.StatusUnauthorized)
	}
}

// unspentCode gets an authorization code, and returns a function that spends it.
func unspentCode(t *testing.T, s *scene) func() error {
	config := oauth2.Config{ClientID: s.owner.Authorize().ClientID, RedirectURL: gatewaytest.RedirectURI, Endpoint: oauth2.Endpoint{
		AuthURL: s.URL + "/oauth/authorize", TokenURL: s.URL + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams,
	}}
	verifier := oauth2.GenerateVerifier()
	code := s.owner.Consent(config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier))).Get("code")
	return func() error {
		_, err := config.Exchange(t.Context(), code, oauth2.VerifierOption(verifier))
		return err
	}
}

func TestRestoreRefuses(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "connectors: []")
	g.Run("backup", "good")
	g.Run("backup", "other")
	isRefused(t, g.Command("restore", "good"), "another Gatehouse is using")
	g.Stop()
	untouched := func(p func() *testenv.Process, words ...string) {
		t.Helper()
		before := dataFiles(t, g)
		isRefused(t, p(), words...)
		equal(t, "the data folder's being as it was", maps.Equal(dataFiles(t, g), before), true)
	}
	restore := func() *testenv.Process { return g.Command("restore", "good") }
	untouched(restore, "not empty")
	inSQLite(t, g, fmt.Sprint("PRAGMA user_version = ", store.Format+1))
	for _, command := range []func() *testenv.Process{restore, g.Serve, func() *testenv.Process { return g.Command("key", "rotate") }} {
		untouched(command, "newer version", "upgrade Gatehouse")
	}

	key := "GATEHOUSE_KEY=" + gatewaytest.ReadFile(t, g.Data, seal.FileName)
	g.Data = t.TempDir()
	untouched(restore, "is missing", "GATEHOUSE_KEY")
	g.Env = append(g.Env, "GATEHOUSE_KEY="+masterKey(1))
	untouched(restore, "GATEHOUSE_KEY is not the key", "when the backup was taken")
	g.Env = append(g.Env, key)
	good := g.ReadFile("good")
	flipped := func(at int) string { return good[:at] + string([]byte{good[at] ^ 1}) + good[at+1:] }
	summed := flipped(len(good) / 2)[:len(good)-sha256.Size]
	sum := sha256.Sum256([]byte(summed))
	for _, bad := range [][2]string{
		{"", "not a file that"},
		{"connectors: []\n", "not a file that"},
		{good[:len(good)/2], "cut short or damaged"},
		{good[:len(good)-1], "cut short or damaged"},
		{good + "\n", "cut short or damaged"},
		{flipped(70), "cut short or damaged"}, // within the sealed key
		{summed + string(sum[:]), "cut short or damaged"},
		{"gatehouse backup 999\n", "upgrade Gatehouse"},
	} {
		g.WriteFile("bad", bad[0])
		untouched(func() *testenv.Process { return g.Command("restore", "bad") }, bad[1], "Nothing was changed")
	}

	// The store fails early, midway and at the restore's last write.
	for _, write := range []string{"INSERT ON records WHEN new.kind = 'seal'", "INSERT ON blocks", "DELETE ON records"} {
		g.Data = t.TempDir()
		empty, err := sqlite.Open(t.Context(), g.Data)
		gatewaytest.Check(t, err)
		gatewaytest.Check(t, empty.Close())
		inSQLite(t, g, "CREATE TRIGGER fault BEFORE "+write+" BEGIN SELECT raise(FAIL, 'the disk is full'); END")
		isRefused(t, restore(), "the disk is full", "again with the same file")
		inSQLite(t, g, "DROP TRIGGER fault")
		untouched(g.Serve, "restore that has not finished")
		untouched(func() *testenv.Process { return g.Command("restore", "other") }, "another file")
		g.Run("restore", "good")
		g.Start().Run("audit", "verify")
		g.Stop()
	}
}

func TestBackupOfABusyServer(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	var (
		busy sync.WaitGroup
		held []gatewaytest.Result
	)
	stop := make(chan struct{})
	busy.Go(func() {
		for i := range 300 {
			select {
			case <-stop:
				return
			default:
			}
			s.client.Call(getNote, `{}`).Is("ok")
			held = append(held, hold(s.client, fmt.Sprintf(`{"text": "%d"}`, i)))
			s.owner.Approve(held[i].ApprovalURL)
		}
	})
	gatewaytest.Eventually(t, "some calls", func() bool { return len(s.notes.Calls("send_note")) > 2 })
	s.Run("backup", "busy")
	close(stop)
	busy.Wait()

	loseData(t, s.Gateway)
	s.Run("restore", "busy", "--keep-tokens")
	s.Start().Run("audit", "verify")
	client := s.Connect(s.token, gatewaytest.Modern)
	recorded := s.Audit("call")
	found := 0
	listed := s.Run("approvals", "ls", "--all", "--json")
	for _, call := range held {
		if !strings.Contains(listed, call.ExecutionID) {
			continue
		}
		found++
		if status := client.Await(call).Status; status != "ok" && status != "unknown" {
			t.Errorf("%s is %s after the restore", call.ExecutionID, status)
		}
		equal(
			t,
			"its being recorded",
			slices.ContainsFunc(recorded, func(r gatewaytest.Record) bool { return r.ExecutionID == call.ExecutionID }),
			true,
		)
	}
	equal(t, "the first calls' being there", found > 2, true)
}

func TestKeyRotation(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.Start(t, notesManifest(notes, "    auth: {type: bearer}"))
	g.Credential("notes", "sealed-before")
	token := g.Token().Secret
	g.Run("backup", "before")
	isRefused(t, g.Command("key", "rotate"), "another Gatehouse is using", "stop it")
	g.Stop()
	works := func() {
		t.Helper()
		g.Start().Connect(token, gatewaytest.Modern).Call(getNote, `{}`).Is("ok")
		calls := notes.Calls("get_note")
		equal(t, "the credential", calls[len(calls)-1].Header.Get("Authorization"), "Bearer sealed-before")
		g.Run("audit", "verify")
		g.Stop()
	}
	keyFile := filepath.Join(g.Data, seal.FileName)
	first := gatewaytest.ReadFile(t, keyFile)

	// It stops before its write to the store, and then after it.
	inSQLite(t, g, "CREATE TRIGGER fault BEFORE INSERT ON records BEGIN SELECT raise(FAIL, 'the disk is full'); END")
	isRefused(t, g.Command("key", "rotate"), "the disk is full")
	inSQLite(t, g, "DROP TRIGGER fault")
	works()
	retired := regexp.MustCompile(`master\.key\.retired-\w+`).FindString(g.Run("key", "rotate"))
	second := gatewaytest.ReadFile(t, keyFile)
	equal(t, "the retired key", gatewaytest.ReadFile(t, g.Data, retired), first)
	gatewaytest.Check(t, os.Rename(keyFile, keyFile+".next"))
	gatewaytest.Check(t, os.WriteFile(keyFile, []byte(first), 0o600))
	works()
	equal(t, "the key file", gatewaytest.ReadFile(t, keyFile), second)

	g.Env = append(g.Env, "GATEHOUSE_KEY="+first)
	isRefused(t, g.Serve(), "is not the key")
	g.Run("restore", "before", "--data", t.TempDir())
	isRefused(t, g.Command("key", "rotate"), "GATEHOUSE_NEW_KEY")
	g.Env = append(g.Env, "GATEHOUSE_NEW_KEY="+masterKey(3))
	isRefused(t, g.Command("key", "rotate"), "is not the key", "Nothing was changed")
	g.Env = append(g.Env, "GATEHOUSE_KEY="+second)
	g.Run("key", "rotate")
	g.Run("key", "rotate") // as after an interruption
	isRefused(t, g.Serve(), "is not the key")
	g.Env = append(g.Env, "GATEHOUSE_KEY="+masterKey(3))
	works()
	equal(t, "the rotations' being recorded", len(g.Start().Audit("key_rotated")) >= 2, true)
}

func TestMoveAmongAllThreeStores(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Run("audit", "archive", "old.jsonl", "--before", "2999-01-01")
	held := hold(s.client, `{"text": "kept"}`)
	s.owner.Approve(held.ApprovalURL)
	s.client.Await(held).Is("ok")
	move := func(file string, env ...string) {
		t.Helper()
		s.Run("backup", file)
		s.Stop()
		s.Data = t.TempDir()
		s.Env = append(s.Env, env...)
		s.Run("restore", file, "--keep-tokens")
		isRefused(t, s.Command("restore", file), "not empty")
		s.Start().Connect(s.token, gatewaytest.Modern).Await(held).Is("ok").Says("kept")
		s.Run("audit", "verify", "old.jsonl")
	}
	postgres := testenv.StartPostgres(t)
	s.Env = append(s.Env, "GATEHOUSE_KEY="+gatewaytest.ReadFile(t, s.Data, seal.FileName))
	postgres.Do("CREATE DATABASE other OWNER gate")
	other := strings.TrimSuffix(postgres.URL, "gate") + "other"
	redis := testenv.StartRedis(t).URL
	// This goes each way between each two stores.
	for i, store := range []string{postgres.URL, redis, "", redis + "/1", other, ""} {
		move(fmt.Sprint(i, ".backup"), "GATEHOUSE_STORE="+store)
		if i < 2 {
			s.Env = append(s.Env, "GATEHOUSE_NEW_KEY="+masterKey(byte(4+i)))
			s.Run("key", "rotate") // beside the running server
			s.Env = append(s.Env, "GATEHOUSE_KEY="+masterKey(byte(4+i)))
		}
	}
}

func TestARestoredRecordStillHasItsRule(t *testing.T) {
	t.Parallel()
	const rule = "{match: notes.delete_note, action: block}"
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.Start(t, notesManifest(notes, "policies: ["+rule+"]"))
	blocked := g.Raw(g.Token().Secret, gatewaytest.Modern).Call(gatewaytest.DeleteNote, `{"id": 1}`).Is("denied")
	g.Reload(notesManifest(notes))
	g.Run("backup", "one.backup")
	loseData(t, g)
	g.Run("restore", "one.backup")
	g.Start()
	shown := g.Run("audit", "show", blocked.ExecutionID)
	gatewaytest.Contains(t, shown, rule)
	hash := regexp.MustCompile(`Manifest +(\w+)`).FindStringSubmatch(shown)[1]
	gatewaytest.Contains(t, g.Run("audit", "manifest", hash), rule)
}
