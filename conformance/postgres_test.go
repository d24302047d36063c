package conformance

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

func TestReplicasOnPostgresOverTLS(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	server := testenv.StartPostgres(t)
	certificates := t.TempDir()
	gatewaytest.Certify(t, certificates)
	server.Set("ssl_cert_file", server.WriteFile("fullchain.pem", gatewaytest.ReadFile(t, certificates, "fullchain.pem")))
	server.Set("ssl_key_file", server.WriteFile("key.pem", gatewaytest.ReadFile(t, certificates, "key.pem")))
	server.Set("ssl", "on")
	store := server.URL + "?sslmode=verify-full&sslrootcert=" + filepath.Join(certificates, "ca.pem")
	refuses := func(store string, parts ...string) {
		t.Helper()
		refused := harness.New(t, notesManifest(notes)).OnStore(store).Serve()
		isRefused(t, refused, parts...)
		lacks(t, "the refusal", refused.Output(), "stores-pass")
	}
	refuses(server.URL+"?sslmode=verify-full", "sslrootcert=FILE")
	refuses(strings.Replace(store, "password@", "passport@", 1), "check the user and password")
	refuses(store+"&synchronous_commit=off", "synchronous_commit is off", "--accept-risk-of-running-twice")
	equal(t, "the count of tables", server.Do("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "0")

	// They start at once on an empty database.
	fleet := harness.StartFleet(t, store, 3, notesManifest(notes), "--log-level", "debug")
	equal(t, "whether every session has TLS",
		server.Do("SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'gate'"), "t")
	token := fleet.Token().Secret
	client := fleet.Connect(token, gatewaytest.Modern)
	held := hold(client, `{"text":"`+strings.Repeat("long ", 100_000)+`"}`)
	fleet.Owner().Approve(held.ApprovalURL)
	client.Await(held).Is("ok")

	allAnswer := func(status int) {
		t.Helper()
		for _, g := range fleet.Replicas {
			g.Until("/readyz to say "+http.StatusText(status), func() bool { return g.REST("", "GET /readyz", "").Status == status })
		}
	}
	server.Kill()
	allAnswer(http.StatusServiceUnavailable)
	client.Call(gatewaytest.GetNote, `{}`).Is("error", "store_unavailable")
	notes.Saw(0, "get_note")
	refuses(store, "check that PostgreSQL is running")
	server.Start()
	allAnswer(http.StatusOK)
	gatewaytest.Eventually(t, "a call after the outage", func() bool { return client.Call(gatewaytest.GetNote, `{}`).Status == "ok" })
	fleet.Replicas[1].Run("audit", "verify")

	for _, g := range fleet.Replicas {
		g.Stop()
		lacks(t, "a replica's log", g.Output(), testenv.PostgresPassword)
	}
	const everything = "SELECT (SELECT sum(version) FROM gatehouse_kinds), (SELECT count(*) FROM gatehouse_blocks), format FROM gatehouse_format"
	before := server.Do("UPDATE gatehouse_format SET format = 3", everything)
	refuses(store, "newer version", "upgrade Gatehouse")
	equal(t, "the database", server.Do(everything), before)
}
