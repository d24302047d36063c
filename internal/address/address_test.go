package address

import (
	"crypto/sha256"
	"encoding/base64"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestAnAddressIsFoundUnderAnyName(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "Data2"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, value := range []string{
		"postgres://app:pw@db.example/app", "MongoDB+SRV://db.example", "redis://db", "x://y", " 'https://db.example' ", "a\nhttp://db",
		"http:db.example", "sqlite:prod", "sqlite:///prod", "file:prod?mode=ro", "unix:/run/db", "postgres%3A%2F%2Fdb",
		"jdbc:oracle:thin:@db:1521:sid", "jdbc:sqlserver://db;user=a", "mysql:host=db;dbname=a", "scott/tiger@db.example:1521/app",
		"(DESCRIPTION=(ADDRESS=(PROTOCOL=tcp)(HOST=db)))", "host=db user=a", "password=a host = db", "pw hostaddr=10.0.0.1", "dbname=a",
		"Server=db;Password=a", "pw;Data Source=db", "Driver={x};DBQ=y", "AccountKey=a==;BlobEndpoint=b", "--host=db", "sslkey=/a/b",
		"app:pw@tcp(db)/app", "app:pw@unix(/run/db)/app", "app:pw@/app", "app:pw@db.example", "git@db.example:/repo", "app@db:22",
		"db:5432", "db.example:5432/app", "a:9092,b:9092", "[::1]:5432", "::1", "10.0.0.1", "localhost", "db.example,1433", `db.example\sql`,
		"/etc/passwd", "/", "/nowhere", "/var/run/db.sock", "/tmp/AbCdEf0123456789", "/Users/Ann/Documents/x", "//db/share", `\\db\share`,
		"./x", "../x", "..", ".", "a/../b", "~", "~/x", "~ann/x", "$HOME/x", `%APPDATA%\x`, `C:\x`, "C:/x", ".ssh/id_rsa", "data/prod",
		"prod.db", "Data/Prod.sqlite", "master.key", "db.sock", "Data2/x1",
		`{"type":"external_account","credential_source":{"file":"x"}}`, `{"a":["http:\/\/db"]}`, `{"a":"\u002fetc"}`, `{"hosts":["db"]}`,
		`{"a":"{\"host\":\"db\"}"}`, base64.StdEncoding.EncodeToString([]byte(`{"token_uri":"x"}`)),
	} {
		if !In("API_KEY", value, dir) {
			t.Errorf("%q is taken for a secret", value)
		}
	}
}

func TestANameCanMakeAnyValueAnAddress(t *testing.T) {
	for _, name := range []string{
		"DATABASE_URL", "PGHOST", "PGHOSTADDR", "PGPORT", "PGPASSFILE", "MYSQL_HOST", "DB_HOST_2", "MONGODB_URI", "SENTRY_DSN", "VAULT_ADDR",
		"MDB_MCP_CONNECTION_STRING", "ConnectionStrings__Default", "KAFKA_BROKERS", "SQL_SERVER", "TOKEN_URL_EU", "apiEndpoint", "KUBECONFIG",
		"GOOGLE_APPLICATION_CREDENTIALS", "SQLITE_DB", "HOST_NAME", "OPENAI_API_BASE", "ZENDESK_SUBDOMAIN",
	} {
		if !In(name, "db", "") {
			t.Errorf("%s is taken for a secret's name", name)
		}
	}
	for _, name := range []string{
		"DB_PASSWORD", "PGPASSWORD", "PGUSER", "DB_USER", "GHOST_ADMIN_API_KEY", "SERVER_TOKEN", "URL_SIGNING_SECRET", "SLACK_TEAM_ID",
		"EMAIL_ADDRESS", "DATABASE_AUTH", "OPENAPI_MCP_HEADERS", "SUPPORT", "ARG_SECRET_2",
	} {
		if In(name, "db", "") {
			t.Errorf("%s is taken for an address's name", name)
		}
	}
	if !In("STORE", "db.example", "") || In("DB_USER", "ann.lee", "") {
		t.Error("a dotted name is a host unless it is called a user or a secret")
	}
}

func TestOrdinarySecretsAreNoAddresses(t *testing.T) {
	secrets := []string{
		"hunter2",
		"P@ssw0rd!",
		"p@ss:w/rd#1",
		"correct horse battery",
		"~tilde",
		"a=b",
		"50%off",
		"sk-ant-api03-Ab_9-x",
		"xoxb-1-2-Ab3",
		"wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
		"/JalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKE=",
		"abc/def+ghi==",
		"AC123:9f8e7d6c",
		"id:secret",
		"123456789:AAF-x_9",
		"id:123456789",
		"id:/Ab3+x9Qw/zzT0p==",
		"eyJhbGciOiJIUzI1NiJ9.eyJpc3MiOiJodHRwczovL2EuYiJ9.c2ln-_x",
		"SG.Ab3_x.Qw9-z",
		"ann@example.com",
		"ann@example.com:Ab3x",
		"ann@example.com/token:Ab3x",
		"1//0gAb3-x_9",
		"ya29.a0Ab3-x",
		"$2b$12$Ab3/x.9",
		"Bearer Ab3",
		"550e8400-e29b-41d4-a716-446655440000",
		`{"Authorization":"Bearer Ab3","Notion-Version":"2022-06-28"}`,
		"session=Ab3; csrf=x9",
		"/9fK!2pQz#",
		`\F$M9%vJ/j;H`,
		"-----BEGIN PRIVATE KEY-----\n/Ab3+x9\nQw==\n-----END PRIVATE KEY-----",
	}
	for n := range 2000 {
		sum := sha256.Sum256([]byte(strconv.Itoa(n)))
		secrets = append(secrets, base64.StdEncoding.EncodeToString(sum[:]))
	}
	dir := t.TempDir()
	for _, secret := range secrets {
		if In("API_KEY", secret, dir) || In("STRIPE", secret, dir) {
			t.Errorf("%q is taken for an address", secret)
		}
	}
}

func TestAValueThatWouldBeReadOverAndOverIsTakenForAnAddress(t *testing.T) {
	longName := `{"` + strings.Repeat("x", 32<<10) + `":[` + strings.Repeat(`"a",`, 8000) + `"a"]}`
	for _, value := range []string{longName, "%" + strings.Repeat("25", 32<<10), strings.Repeat("a=", 32<<10)} {
		if !In("API_KEY", value, "") {
			t.Errorf("%.20q… was read to the end", value)
		}
	}
}

func TestThePlaceOfAValueInATemplate(t *testing.T) {
	for _, c := range []struct {
		name, before, after string
		want                Place
	}{
		{"PGPASSWORD", "", "", Whole},
		{"--token", "", "", Whole},
		{"DATABASE_URL", "postgres://app:", "@db/app", InURL},
		{"DATABASE_URL", "postgres://", ":${PW}@db/app", InURL},
		{"HOOK_URL", "https://hooks.example/services/", "", InURL},
		{"", "--url=jdbc:postgresql://db/app?user=a&password=", "", InURL},
		{"DSN", "host=db password=", " dbname=app", InText},
		{"DSN", "Server=db;Password=", ";", InText},
		{"DSN", "jdbc:sqlserver://db;password=", "", InText},
		{"DSN", "app:", "@tcp(db)/app", InText},
		{"CONFIG", `{"url":"https://db","token":"`, `"}`, InText},
		{"PGHOST", "", "", Target},
		{"PGHOST", "db-", ".internal", Target},
		{"--host", "", "", Target},
		{"-h", "", "", Target},
		{"", "--host=", "", Target},
		{"A", "https://", ".example.com/a@b", Target},
		{"A", "postgres://app:pw@", "/app", Target},
		{"A", "postgres://db:", "/app", Target},
		{"A", "postgres://db/app?host=", "", Target},
		{"A", "Data Source=", ";", Target},
		{"A", "app:pw@tcp(", ")/app", Target},
		{"A", "/srv/data/", ".db", Target},
		{"A", "sqlite:///data/", "", Target},
		{"A", `{"host":"`, `"}`, Target},
	} {
		if got := PlaceBetween(c.name, c.before, c.after); got != c.want {
			t.Errorf("%s: %s…%s is place %d, want %d", c.name, c.before, c.after, got, c.want)
		}
	}
}
