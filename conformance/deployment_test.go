package conformance

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// startNginx runs examples/nginx.conf on loopback, with further pairs of old and new text.
func startNginx(t *testing.T, address, certificates string, g *harness.Gateway, changes ...string) *testenv.Process {
	t.Helper()
	program, err := exec.LookPath("nginx")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/nginx"); err != nil {
			testenv.Missing(t, "nginx")
		}
	}
	example, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "nginx.conf"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	config := "daemon off; master_process off; pid nginx.pid; error_log stderr; events {} http { access_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path " + dir + ";\n"
	}
	changes = append(
		changes,
		"listen 443",
		"listen "+address,
		"127.0.0.1:7420",
		strings.TrimPrefix(g.URL, "http://"),
		"/etc/nginx/tls",
		certificates,
	)
	config += strings.NewReplacer(changes...).Replace(string(example)) + "}"
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	p := testenv.Spawn(t, exec.Command(program, "-p", dir, "-e", "stderr", "-c", "nginx.conf"))
	p.Until("nginx listens", func() bool { return servedCertificate(t, address) != "" })
	return p
}

// servedCertificate returns the serial number of the certificate at an address, or "".
func servedCertificate(t *testing.T, address string) string {
	conn, err := (&tls.Dialer{Config: gatewaytest.Trusting()}).DialContext(t.Context(), "tcp", address)
	if err != nil {
		return ""
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0].SerialNumber.String()
}

func doctorSays(t *testing.T, g *harness.Gateway, code int, parts ...string) {
	t.Helper()
	p := g.Command("doctor")
	equal(t, "doctor's exit code", p.Wait(), code)
	gatewaytest.Contains(t, p.Output(), parts...)
}

func TestBehindNginx(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	stage := gatewaytest.NewStage(t, "stage", "http", gatewaytest.Legacy)
	address := testenv.Address(t)
	certificates := t.TempDir()
	public := "https://" + address
	gatewaytest.Certify(t, certificates)
	g := harness.Start(
		t,
		notesManifest(notes)+stage.Connector(`policies: [{match: "*", action: always_run}]`),
		"--public-url",
		public,
		"--trusted-proxies",
		"127.0.0.1",
	)
	doctorSays(t, g, 1, "failed   public URL", "the proxy or tunnel is running")

	// It reaches the gateway from 127.0.0.1, and names its client as one on another machine.
	nginx := startNginx(t, address, certificates, g, "$proxy_add_x_forwarded_for", `"192.0.2.1, 192.0.2.2"`)
	doctorSays(t, g, 1, "failed   public URL", "SSL_CERT_FILE")
	g.Env = append(g.Env, "SSL_CERT_FILE="+filepath.Join(certificates, "ca.pem"))
	doctorSays(t, g, 0, "ok       store", "ok       public URL", "ok       OAuth discovery", "ok       connector default/notes: 3 actions")

	owner := gatewaytest.NewPerson(t, public, gatewaytest.OwnerEmail, gatewaytest.Password)
	token := owner.Token()
	equal(t, "the address of the sign-in", g.Audit("sign_in")[0].Detail["address"], "192.0.2.2")
	for _, era := range gatewaytest.Eras() {
		client := gatewaytest.NewWitness(t, public+"/v1/mcp", token, "ann", era)
		client.Call(getNote, `{"text": "`+strings.Repeat("x", 1<<20+1)+`"}`).Is("ok") // over nginx's own limit
		client.Call(stage.Tool("interview"), `{}`).Is("ok").Says("ann")               // which a buffered stream would stall
		held := hold(client.Client, fmt.Sprintf(`{"text": %q}`, era))
		gatewaytest.Contains(t, held.ApprovalURL, public+"/approvals/")
		owner.Approve(held.ApprovalURL)
		client.Await(held).Is("ok")
		client.Close()
	}

	for _, mistake := range []struct{ old, new, check, mend string }{
		{"Host $http_host", "Host $proxy_host", "public URL", "Host header"},
		{"location / {", "location /.well-known/ { return 404; } location / {", "OAuth discovery", "/.well-known/ too"},
		{"proxy_buffering off;", "proxy_hide_header WWW-Authenticate;", "OAuth discovery", "names no resource_metadata"},
	} {
		nginx.Kill()
		nginx = startNginx(t, address, certificates, g, mistake.old, mistake.new)
		doctorSays(t, g, 1, "failed   "+mistake.check, mistake.mend)
	}
}

func TestACertificateOfItsOwn(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.New(t, notesManifest(notes, "  - {slug: keyed, provider: mcp, url: "+notes.URL+", auth: {type: bearer}}"))
	first := gatewaytest.Certify(t, g.Dir)
	address := strings.TrimPrefix(g.URL, "http://")
	g.Flags = []string{"--tls-cert", "fullchain.pem", "--tls-key", "key.pem"}
	g.Env = append(g.Env, "SSL_CERT_FILE=ca.pem")
	g.Process = g.Serve()
	g.Expect("listening on https://" + address)

	token := gatewaytest.NewPerson(t, "https://"+address, gatewaytest.OwnerEmail, gatewaytest.Password).Token()
	gatewaytest.NewRaw(t, "https://"+address+"/v1/mcp", token, gatewaytest.Modern).Call(getNote, `{}`).Is("ok")
	doctorSays(t, g, 0, "ok       OAuth discovery", "warning  connector default/keyed", "gatehouse connectors credential keyed")
	notes.Stop()
	doctorSays(t, g, 1, "failed   connector default/notes", "Check its entry in the manifest")

	g.WriteFile("key.pem", "half written")
	g.Until("the bad key is noticed", func() bool {
		equal(t, "the certificate", servedCertificate(t, address), first.Leaf.SerialNumber.String())
		return strings.Contains(g.Output(), "certificate not reloaded")
	})
	renewed := gatewaytest.Certify(t, g.Dir)
	g.Until("the renewal is served", func() bool { return servedCertificate(t, address) == renewed.Leaf.SerialNumber.String() })
	g.Stop()
	doctorSays(t, g, 3, "gatehouse serve")
}

func TestAnOutboundProxyAndAPrivateCA(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	plain, _ := url.Parse(notes.URL)
	g := harness.New(t, "connectors: [{slug: notes, provider: mcp, url: https://notes.example.test"+plain.Path+"}]")
	// Only this proxy knows where the name leads.
	proxy := gatewaytest.Proxy(t, g.Dir, "notes.example.test", gatewaytest.Relay(notes.URL))

	g.Env = append(g.Env, "HTTPS_PROXY="+proxy, "NO_PROXY=other.example.test")
	doctorSays(t, g.Start(), 1, "failed   connector default/notes", "SSL_CERT_FILE")
	g.Env = append(g.Env, "SSL_CERT_FILE=ca.pem")
	g.Restart()
	doctorSays(t, g, 0, "ok       connector default/notes")
	g.Connect(g.Token().Secret, gatewaytest.Modern).Call(getNote, `{}`).Is("ok")
}

func TestBadOperatingSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	g := harness.New(t, "connectors: []")
	usual := g.Env
	for setting, mend := range map[string]string{
		"GATEHOUSE_METRICS_LISTEN=9420":          "such as 127.0.0.1:9420",
		"GATEHOUSE_TRUSTED_PROXIES=0.0.0.0/0":    "list only your proxies",
		"GATEHOUSE_TLS_CERT=gatehouse.yaml":      "give both",
		"SSL_CERT_FILE=gatehouse.yaml":           "holds no certificate",
		"HTTPS_PROXY=http://u:hush%@127.0.0.1:1": "percent-encoded",
		"HTTPS_PROXY=socks5://127.0.0.1:1":       "must be an http or https address",
		"OTEL_EXPORTER_OTLP_ENDPOINT=no-scheme":  "must be a URL",
		"OTEL_TRACES_EXPORTER=zipkin":            "must be otlp or none",
	} {
		g.Env = append([]string{setting}, usual...)
		p := g.Serve()
		equal(t, "the exit code with "+setting, p.Wait(), 1)
		gatewaytest.Contains(t, p.Output(), mend)
		lacks(t, "the message", p.Output(), "hush")
	}
}

func TestAStoreThatIsDownShows(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	address := testenv.Address(t)
	g := harness.New(t, "connectors: []").OnStore(redis.URL)
	g.Flags = append(g.Flags, "--metrics-listen", address)
	doctorSays(t, g.Start(), 0, "ok       store")
	redis.Kill()
	g.Until("/readyz fails", func() bool {
		return gatewaytest.Do(t, gatewaytest.NewRequest(t, "GET", g.URL+"/readyz", "")).Status != http.StatusOK
	})
	doctorSays(t, g, 1, "failed   store", "the server in --store")
	gatewaytest.Contains(
		t,
		gatewaytest.Do(t, gatewaytest.NewRequest(t, "GET", "http://"+address+"/metrics", "")).Body,
		"gatehouse_store_up 0",
	)
	redis.Start()
}
