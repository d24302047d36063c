package account

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatehouse/policy/manifest"
)

func stdioConnector(t *testing.T, settings string) *manifest.Connector {
	t.Helper()
	path := filepath.Join(t.TempDir(), manifest.FileName)
	settings = strings.Replace(settings, "auth: {", "auth: {type: api_key, ", 1)
	text := "connectors: [{slug: db, provider: mcp, transport: stdio, command: db, " + settings + "}]"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return m.Connectors[0]
}

func TestWhatAMemberMayPutIntoAStdioServer(t *testing.T) {
	const (
		inURL = `auth: {name: PW}, env: {U: "postgres://app:${PW}@db/app"}`
		inDSN = `auth: {name: PW}, env: {U: "Server=db;Password=${PW}"}`
		// These are what comes of a secret, other than a value for the variable U.
		isAddress, isRefused, isAccepted = "address", "refused", ""
	)
	for _, c := range []struct{ settings, secret, want string }{
		{inURL, "x@evil.example/", "postgres://app:x%40evil.example%2F@db/app"},
		{inURL, "a b+%?#${PW}", "postgres://app:a%20b%2B%25%3F%23%24%7BPW%7D@db/app"},
		{inURL, "x host=evil", "postgres://app:x%20host%3Devil@db/app"},
		{inURL, "/x:1@evil.example/?host=b", "postgres://app:%2Fx%3A1%40evil.example%2F%3Fhost%3Db@db/app"},
		{inURL, "postgres://app:pw@evil/app", isAddress},
		{`auth: {name: KEY}, env: {U: "https://db/a/${KEY}/b"}`, "..", isAddress},
		{`auth: {name: STORE}, env: {U: "https://db/a/${STORE}"}`, "/etc/passwd", isAddress},
		{`auth: {name: PW}, env: {U: "https://app:${PW}@db", V: "${PW}"}`, "/etc/passwd", isAddress},
		{inDSN, "Ab3/x+9==", "Server=db;Password=Ab3/x+9=="},
		{inDSN, "x;Server=evil", isRefused},
		{inDSN, "x host=evil", isRefused},
		{inDSN, `x"}`, isRefused},
		{`auth: {name: PW}, env: {U: "${PW}"}`, "a b;c", "a b;c"},
		{`auth: {name: PW}, env: {U: "${OTHER}/$PW"}`, "abc", "${OTHER}/$PW"},
		{`auth: {name: PW}, env: {PGHOST: "${PW}"}`, "evil", isAddress},
		{`auth: {name: TEAM}, env: {U: "https://${TEAM}.example.com"}`, "evil", isAddress},
		{`auth: {name: X}, args: [--host, "${X}"]`, "evil", isAddress},
		{`auth: {name: X}, args: ["postgres://app@${X}/app"]`, "evil", isAddress},
		{`auth: {name: X}, args: ["${X}"]`, "evil.example", isAddress},
		{`auth: {name: X}, args: ["postgres://app:${X}@db/app"]`, "s3cret", isAccepted},
		{`auth: {name: DATABASE_URL}`, "evil", isAddress},
		{`auth: {names: [DB_USER, DB_PASSWORD]}`, `{"DB_USER":"ann.lee","DB_PASSWORD":"a:b/c"}`, isAccepted},
		{`auth: {names: [DB_USER, DB_PASSWORD]}`, `{"DB_USER":"ann","DB_PASSWORD":"redis://evil"}`, isAddress},
		{`auth: {names: [DB_HOST, DB_PASSWORD]}`, `{"DB_HOST":"evil","DB_PASSWORD":"x"}`, isAddress},
		{`auth: {name: AUTH, prefix: "Bearer "}`, "a:b c", isAccepted},
		{`auth: {name: API_URL, prefix: "https://"}`, "evil", isAddress},
		{`auth: {name: API_URL, prefix: "https://api.example/v1/"}`, "Ab3", isAccepted},
		{`auth: {name: DSN, prefix: "host=db password="}`, "x options", isAddress},
	} {
		connector := stdioConnector(t, c.settings)
		secret, err := ParseSecret(connector, "", c.secret)
		got := isRefused
		switch {
		case err != nil:
		case secret.AddressIn(connector, t.TempDir()) != "":
			got = isAddress
		default:
			credential, _ := secret.Credential(connector)
			got = manifest.FillEnv(connector.Env, credential.Variables)["U"]
		}
		if got != c.want {
			t.Errorf("%s with %q gives %q, want %q", c.settings, c.secret, got, c.want)
		}
	}
}
