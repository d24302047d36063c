package redis

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"gatehouse/internal/store"
	"gatehouse/internal/testenv"
)

const password = "hunter2"

func wantFailure(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), password) {
		t.Errorf("got %v, want an error with %q and no password", err, text)
	}
}

func wantRefusal(t *testing.T, address, text string) {
	t.Helper()
	_, err := Open(t.Context(), address, Options{})
	wantFailure(t, err, text)
}

func TestBadAddressesAreNotQuoted(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:6379":                       "write it like",
		"postgres://:hunter2@127.0.0.1":        "write it like",
		"redis://:hunter2%@127.0.0.1":          "percent-encode",
		"redis://:hunter2/x@127.0.0.1":         "percent-encode",
		"redis://hunter2#x@127.0.0.1":          "percent-encode",
		"redis://me:1/hunter2@127.0.0.1":       "percent-encode",
		"redis://me:1?hunter2@127.0.0.1":       "unknown parameter",
		"redis://127.0.0.1?max_retries=3":      "unknown parameter",
		"rediss://127.0.0.1?ca_file=missing":   "ca_file",
		"rediss://127.0.0.1?cert_file=missing": "key_file",
	} {
		_, err := parseAddress(address)
		wantFailure(t, err, want)
	}
}

func TestRefusesARedisThatForgetsEvenWithoutCONFIG(t *testing.T) {
	t.Parallel()
	const noConfig = `rename-command CONFIG ""`
	for setting, want := range map[string]string{"appendonly no": "`appendonly yes`", "maxmemory-policy volatile-lru": "`maxmemory-policy noeviction`"} {
		server := testenv.StartRedis(t, noConfig, setting)
		wantRefusal(t, server.URL, want)
		if keys := server.Do("DBSIZE"); keys != "0" {
			t.Errorf("%s keys were written", keys)
		}
	}
}

func TestRefusesTheWrongServer(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	wantRefusal(t, server.Follower().URL, "read-only replica")
	wantRefusal(t, "redis://"+server.Sentinel().Addr, "?master_name=")
	wantRefusal(t, "redis://:"+password+"@"+testenv.Address(t), "check that Redis is running")
	server.Do("SET", formatKey, "99")
	wantRefusal(t, server.URL, store.ErrNewerFormat.Error())
	if left := server.Do("DBSIZE") + " " + server.Do("GET", formatKey); left != "1 99" {
		t.Errorf("the newer store was changed: %s", left)
	}
}

func TestOpeningAnEarlierFormatRaisesIt(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.Do("SET", formatKey, "1")
	open(t, server.URL)
	if got := server.Do("GET", formatKey); got != strconv.Itoa(store.Format) {
		t.Errorf("the format is %s, so an earlier version could still open the store", got)
	}
}

func TestWritesStopWhileRedisIsUnfit(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	ctx := t.Context()
	s := open(t, server.URL)
	for _, c := range []struct{ setting, bad, good, want string }{
		{"maxmemory-policy", "allkeys-lru", "noeviction", "evicts keys"},
		{"appendfsync", "everysec", "always", "`appendfsync always`"},
		{"no-appendfsync-on-rewrite", "yes", "no", "`no-appendfsync-on-rewrite no`"},
		{"appendonly", "no", "yes", "`appendonly yes`"},
		{"maxmemory", "1", "0", "raise its maxmemory"},
		{"min-replicas-to-write", "1", "0", "bring a replica back"},
	} {
		server.Do("CONFIG", "SET", c.setting, c.bad)
		testenv.Eventually(t, "the setting to be seen", func() bool { return s.Ping(ctx) != nil })
		wantFailure(t, s.Put(ctx, "k", store.Record{Key: c.setting}), c.want)
		server.Do("CONFIG", "SET", c.setting, c.good)
		testenv.Eventually(t, "writes to go on", func() bool { return s.Put(ctx, "k", store.Record{Key: c.setting}) == nil })
	}
}

func TestTLSAndPasswords(t *testing.T) {
	t.Parallel()
	cert, key := loopbackCertificate(t)
	secure := testenv.Address(t)
	testenv.StartRedis(
		t,
		"tls-port "+secure[len("127.0.0.1:"):],
		"tls-cert-file "+cert,
		"tls-key-file "+key,
		"tls-auth-clients no",
		"requirepass "+password,
		"user gate on >p@ss/word ~gatehouse:* &gatehouse:* +@all -@dangerous +info +config|get",
		"user narrow on nopass +ping",
	)
	at := "@" + secure + "?ca_file=" + cert
	open(t, "rediss://:"+password+at)
	s := open(t, "rediss://gate:p%40ss%2Fword"+at+"&cert_file="+cert+"&key_file="+key)
	must(t, store.NewTable[int](s, "k").Create(t.Context(), "a", 1, time.Time{}))
	wantRefusal(t, "rediss://"+at[1:], "check the user and password")
	wantRefusal(t, "rediss://gate:"+password+at, "check the user and password")
	wantRefusal(t, "rediss://narrow:"+password+at, "+info")
	wantRefusal(t, "rediss://:"+password+"@"+secure, "?ca_file=")
	wantRefusal(t, "redis://:"+password+"@"+secure, "rediss://")
}

// loopbackCertificate writes out the certificate that httptest has for 127.0.0.1.
func loopbackCertificate(t *testing.T) (cert, key string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	private, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	cert = filepath.Join(t.TempDir(), "cert.pem")
	key = filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return cert, key
}
