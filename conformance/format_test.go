package conformance

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"golang.org/x/oauth2"

	"gatehouse/auth"
	"gatehouse/broker"
	"gatehouse/conformance/harness"
	"gatehouse/internal/audit"
	"gatehouse/internal/backup"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/sqlite"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

var writeFixture = flag.Bool("write-fixture", false, "write testdata/format-N, if this format has none yet")

const (
	fixtureMember = "ada@example.com"
	fixtureSecret = "the-fixtures-credential"
	fixtureStage  = "fixture-stage"
)

// fixtureFacts is what a fixture's clients held. None of it opens anything else.
type fixtureFacts struct {
	Key, Personal, Agent, Revoked string
	ClientID, Refresh             string
	Ran, Denied, Pending          string // execution ids
	Audit                         []gatewaytest.Record
}

// fixtureGateway finds its one connector's program in bin, so that no path or port is stored.
func fixtureGateway(t *testing.T, key string) (g *harness.Gateway, install func()) {
	self, err := os.Executable()
	gatewaytest.Check(t, err)
	connector := gatewaytest.NewStage(t, "stage", "stdio", gatewaytest.Modern).Connector("auth: {type: api_key, in: env, name: STAGE_KEY}")
	g = harness.New(t, "connectors:\n"+strings.Replace(connector, fmt.Sprintf("%q", self), fixtureStage, 1)+
		"policies: [{match: stage.env, action: always_run}]\nagents: {triage: {connectors: all}}\n")
	bin := t.TempDir()
	g.Env = append(g.Env, "GATEHOUSE_KEY="+key, "PATH="+bin)
	return g, func() { gatewaytest.Check(t, os.Symlink(self, filepath.Join(bin, fixtureStage))) }
}

// Every format that was ever released must open whole. A fixture is never made again.
func TestEveryFormatOpens(t *testing.T) {
	t.Parallel()
	for format := 1; format <= store.Format; format++ {
		dir, err := filepath.Abs(fmt.Sprint("testdata/format-", format))
		gatewaytest.Check(t, err)
		facts := gatewaytest.Decode[fixtureFacts](t, gatewaytest.ReadFile(t, dir, "facts.json"))
		t.Run(fmt.Sprint(format, "/sqlite"), func(t *testing.T) {
			g, install := fixtureGateway(t, facts.Key)
			gatewaytest.Check(t, os.Mkdir(g.Data, 0o700))
			for _, name := range fixtureFiles(format) {
				gatewaytest.Check(t, os.WriteFile(filepath.Join(g.Data, name), []byte(gatewaytest.ReadFile(t, dir, name)), 0o600))
			}
			client := opensWhole(t, g, install, facts)
			g.Owner().Approve(g.URL + "/approvals/" + facts.Pending)
			client.Await(execution(facts.Pending)).Is("ok").Says("still pending")
		})
		t.Run(fmt.Sprint(format, "/backup"), func(t *testing.T) {
			g, install := fixtureGateway(t, facts.Key)
			g.Run("restore", filepath.Join(dir, "gatehouse.backup"), "--keep-tokens")
			opensWhole(t, g, install, facts).Await(execution(facts.Pending)).Is("unknown")
		})
	}
}

// fixtureFiles names what a data folder of the format holds, apart from its key.
func fixtureFiles(format int) []string {
	if format == 1 {
		return []string{sqlite.FileName}
	}
	return []string{sqlite.FileName, audit.HeadFile}
}

func execution(id string) gatewaytest.Result {
	return gatewaytest.Result{Outcome: gatewaytest.Outcome{ExecutionID: id}}
}

func opensWhole(t *testing.T, g *harness.Gateway, install func(), facts fixtureFacts) *gatewaytest.Client {
	// The connector cannot start yet, so its actions can come only from the store.
	gatewaytest.Contains(t, g.Start().Run("connectors", "show", "stage", "--json"), `"echo"`, `"interview"`)
	install()
	g.Restart()

	gatewaytest.Contains(t, gatewaytest.NewPerson(t, g.URL, fixtureMember, gatewaytest.Password).Open(g.URL+"/").Text, fixtureMember)
	config := oauth2.Config{
		ClientID: facts.ClientID,
		Endpoint: oauth2.Endpoint{TokenURL: g.URL + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams},
	}
	refreshed, err := config.TokenSource(t.Context(), &oauth2.Token{RefreshToken: facts.Refresh}).Token()
	gatewaytest.Check(t, err)
	for _, token := range []string{facts.Personal, facts.Agent, refreshed.AccessToken} {
		g.Connect(token, gatewaytest.Modern).Call("stage__env", `{}`).Is("ok").Says("STAGE_KEY=")
	}
	lacks(t, "the list of tokens", g.Run("tokens", "ls", "--json"), facts.Revoked)

	client := g.Connect(facts.Personal, gatewaytest.Modern)
	client.Await(execution(facts.Ran)).Is("ok").Says("ran before")
	client.Await(execution(facts.Denied)).Is("denied", "approval_denied")
	calls := g.Audit("call")
	for i, want := range facts.Audit {
		equal(t, "a recorded call", string(rawjson.Marshal(calls[i])), string(rawjson.Marshal(want)))
	}
	g.Run("audit", "verify")
	return client
}

// TestWriteFixture is run once for each new format:
//
//	go test ./conformance -run TestWriteFixture -write-fixture
func TestWriteFixture(t *testing.T) {
	if !*writeFixture {
		t.Skip("it runs only with -write-fixture")
	}
	facts := fixtureFacts{Key: masterKey('f')}
	g, install := fixtureGateway(t, facts.Key)
	install()
	g.Start().Credential("stage", fixtureSecret)
	grant := g.AddPerson(fixtureMember).Authorize()
	revoked := g.Token()
	g.Run("tokens", "revoke", revoked.ID)
	facts.ClientID = grant.ClientID
	facts.Refresh = grant.RefreshToken
	facts.Revoked = revoked.ID
	facts.Personal = g.Token().Secret
	facts.Agent = g.Token("--agent", "triage").Secret
	client := g.Connect(facts.Personal, gatewaytest.Modern)
	owner := g.Owner()
	held := func(tag string) gatewaytest.Result {
		return client.Call("stage__echo", gatewaytest.Cue{Tag: tag}.String()).Is("pending_approval")
	}
	g.Recorded(client.Call("stage__env", `{}`).Is("ok"), "ok")
	ran := held("ran before")
	denied := held("was denied")
	owner.Approve(ran.ApprovalURL)
	owner.Deny(denied.ApprovalURL)
	g.Recorded(client.Await(ran).Is("ok"), "ok")
	g.Recorded(denied, "denied")
	facts.Audit = g.Audit("call")
	facts.Ran = ran.ExecutionID
	facts.Denied = denied.ExecutionID
	facts.Pending = held("still pending").ExecutionID
	g.Stop()

	// Nothing in a fixture expires, or says where it was made.
	inSQLite(t, g, `
		DELETE FROM counters;
		DELETE FROM records WHERE kind = 'auth.session';
		UPDATE records SET expires = 9223372036854775807;
		UPDATE records SET value = CAST(json_set(CAST(value AS TEXT), '$.expires', '2999-01-01T00:00:00Z') AS BLOB) WHERE kind = 'approval';
		UPDATE records SET value = CAST(json_set(CAST(value AS TEXT), '$.manifest', 'gatehouse.yaml') AS BLOB) WHERE kind = 'project';`)
	sealed := backUpStopped(t, g, facts.Key)
	inSQLite(t, g, "VACUUM")
	files := map[string][]byte{"gatehouse.backup": sealed, "facts.json": rawjson.Marshal(facts)}
	for _, name := range fixtureFiles(store.Format) {
		content := gatewaytest.ReadFile(t, g.Data, name)
		lacks(t, "the fixture", content, os.TempDir()+"/", testenv.Root())
		files[name] = []byte(content)
	}
	dir := fmt.Sprint("testdata/format-", store.Format)
	gatewaytest.Check(t, os.Mkdir(dir, 0o755))
	for name, content := range files {
		gatewaytest.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
}

// backUpStopped takes the backup without a server, which would store its manifest's path again.
func backUpStopped(t *testing.T, g *harness.Gateway, masterKey string) []byte {
	db, err := sqlite.Open(t.Context(), g.Data)
	gatewaytest.Check(t, err)
	defer db.Close()
	key, err := seal.Load(t.Context(), db, g.Data, masterKey)
	gatewaytest.Check(t, err)
	log, err := audit.Open(t.Context(), db, key, zerolog.Nop())
	gatewaytest.Check(t, err)
	defer log.Close()
	var file bytes.Buffer
	gatewaytest.Check(t, backup.Write(t.Context(), &file, db, key, broker.Backup, auth.Backup, log.Backup))
	return file.Bytes()
}
