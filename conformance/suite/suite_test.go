package suite

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { harness.Main(m) }

const suitePackage = "node_modules/@modelcontextprotocol/conformance"

// A revision says what must pass for one revision of the protocol.
type revision struct {
	era gatewaytest.Era
	// server and client count the scored scenarios.
	server, client int
	// These are the unscored scenarios that must pass as well.
	moreServer, moreClient []string
}

func revisions() []revision {
	return []revision{{
		era: gatewaytest.Legacy, server: 30, client: 18,
		moreServer: []string{"json-schema-2020-12", "server-session-lifecycle"},
		moreClient: []string{"json-schema-2020-12-preservation", "auth/client-credentials-basic"},
	}, {
		era: gatewaytest.Modern, server: 37, client: 32,
		moreServer: []string{"json-schema-2020-12", "http-header-validation", "http-custom-header-server-validation"},
		moreClient: []string{"json-schema-2020-12-preservation"},
	}}
}

func TestOfficialSuite(t *testing.T) {
	fixture := build(t, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	driver := build(t, "gatehouse/conformance/suite/driver")
	var table table
	for _, r := range revisions() {
		t.Run("server "+string(r.era), func(t *testing.T) {
			results := runServer(t, fixture, r.era, "")
			table.add(t, results, required(t, r.era).Server, r.server)
			table.addUnscored(t, results, r.moreServer)
		})
		for _, store := range []string{"Redis", "PostgreSQL"} {
			t.Run("server "+string(r.era)+", two replicas on "+store, func(t *testing.T) {
				results := runServer(t, fixture, r.era, startStore(t, store))
				table.add(t, results, required(t, r.era).Server, r.server)
				table.addUnscored(t, results, r.moreServer)
			})
		}
	}
	t.Run("authorization", func(t *testing.T) {
		table.add(t, runAuthorization(t), []string{"authorization-server-metadata-endpoint", "authorization-code-grant"}, 2)
	})
	for _, r := range revisions() {
		t.Run("client "+string(r.era), func(t *testing.T) {
			scored := required(t, r.era).Client
			results := runClient(t, driver, r.era, slices.Concat(scored, r.moreClient))
			table.add(t, results, scored, r.client)
			table.addUnscored(t, results, r.moreClient)
		})
	}
	table.print()
	fmt.Print("Left out: the extensions that are not offered: tasks, DPoP, signed client assertions and token exchange.\n\n")
}

// refusals returns the scenarios in which the client must give up, with the reason that it must give.
// The suite would also pass a client that failed there for any other.
func refusals() map[string]string {
	return map[string]string{
		"auth/scope-retry-limit":        "needs more access",
		"auth/resource-mismatch":        "describes another resource",
		"auth/iss-supported-missing":    "the answer names the issuer",
		"auth/iss-wrong-issuer":         "the answer names the issuer",
		"auth/iss-unexpected":           "the answer names the issuer",
		"auth/iss-normalized":           "the answer names the issuer",
		"auth/metadata-issuer-mismatch": "does not match issuer",
	}
}

// startStore starts a store by its name, and returns its URL.
func startStore(t *testing.T, name string) string {
	if name == "Redis" {
		return testenv.StartRedis(t).URL
	}
	return testenv.StartPostgres(t).URL
}

// runServer puts the gateway between the suite and the Go SDK's fixture.
// If there is a store's URL, two replicas share that behind a round-robin balancer.
func runServer(t *testing.T, fixture string, era gatewaytest.Era, store string) results {
	address := testenv.Address(t)
	server := testenv.Spawn(t, exec.Command(fixture, "-http", address, fmt.Sprint("-stateless=", era == gatewaytest.Modern)))
	server.Until("the fixture listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	manifest := `
policy: {default_mode: allow_all}
connectors: [{slug: fixture, provider: mcp, url: "http://` + address + `/mcp", tool_prefix: ""}]
`
	var fleet *harness.Fleet
	if store != "" {
		fleet = harness.StartFleet(t, store, 2, manifest)
	} else {
		g := harness.Start(t, manifest)
		fleet = &harness.Fleet{Gateway: g, Replicas: []*harness.Gateway{g}}
	}
	for _, g := range fleet.Replicas {
		g.Run("connectors", "show", "fixture") // waits for the catalogue
	}
	dir := t.TempDir()
	if code := start(t, dir, "server", "--url", withToken(t, fleet.Gateway), "--requirements", string(era)).Wait(); code != 0 {
		t.Errorf("the suite exited with %d", code)
	}
	return readResults(t, dir, "server-")
}

// withToken returns the endpoint behind a proxy that adds a token from the OAuth flow,
// since the suite cannot send one. Host and Origin arrive as the suite sent them.
func withToken(t *testing.T, g *harness.Gateway) string {
	target, err := url.Parse(g.URL)
	gatewaytest.Check(t, err)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host
		},
		Transport:     gatewaytest.Bearer(g.Owner().Token()).Transport,
		FlushInterval: -1,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A streamed body would race a quick reply, which closes it.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the suite has hung up
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + strings.TrimPrefix(g.MCP, g.URL)
}

// runAuthorization is the person who follows the suite's link.
func runAuthorization(t *testing.T) results {
	g := harness.Start(t, "connectors: []")
	dir := t.TempDir()
	owner := g.Owner()
	callback := testenv.Address(t)
	_, port, _ := net.SplitHostPort(callback)
	suite := start(t, dir, "authorization", "--url", g.URL, "--client-id", owner.Authorize().ClientID, "--resource", g.MCP, "--port", port)
	suite.Expect("Callback server started")
	answer := owner.Consent(suite.Expect(`(\S+/oauth/authorize\?\S+)\n`))
	redirect, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+callback+"/callback?"+answer.Encode(), nil)
	gatewaytest.Check(t, err)
	redirect.Close = true // the suite exits once no connection is open
	gatewaytest.Do(t, redirect)
	if code := suite.Wait(); code != 0 {
		t.Errorf("the suite exited with %d", code)
	}
	return readResults(t, dir, "authorization-server-")
}

func runClient(t *testing.T, driver string, era gatewaytest.Era, scenarios []string) results {
	dir := t.TempDir()
	// The group returns once all its parallel scenarios have ended.
	t.Run("scenarios", func(t *testing.T) {
		for _, scenario := range scenarios {
			t.Run(scenario, func(t *testing.T) {
				if scenario != "sse-retry" { // that one times the driver, so it runs alone
					t.Parallel()
				}
				runClientScenario(t, dir, driver, era, scenario)
			})
		}
	})
	return readResults(t, dir, "")
}

func runClientScenario(t *testing.T, resultsDir, driver string, era gatewaytest.Era, scenario string) {
	// Without --force the suite skips an extension, which belongs to no revision.
	suite := start(t, resultsDir, "client", "--command", driver, "--scenario", scenario, "--spec-version", string(era), "--force")
	// Its exit code is no guide: that takes a warning for a failure, and a busy machine earns one for timing.
	suite.Wait()
	output := suite.Output()
	if reason, refused := refusals()[scenario]; refused {
		gatewaytest.Contains(t, output, reason)
	} else if strings.Contains(output, "Client exited with code") || strings.Contains(output, "Client timed out") {
		t.Errorf("the driver failed in %s", scenario)
	}
}

func start(t *testing.T, resultsDir string, args ...string) *testenv.Process {
	args = slices.Concat([]string{suitePackage + "/dist/index.js"}, args, []string{"--output-dir", resultsDir})
	return testenv.Spawn(t, harness.Node(t, args...))
}

// required returns the scenarios that the suite scores for a revision.
func required(t *testing.T, era gatewaytest.Era) (scenarios struct{ Server, Client []string }) {
	text, err := os.ReadFile(filepath.Join(harness.Node(t).Dir, suitePackage, "requirements", string(era)+".yaml"))
	gatewaytest.Check(t, err)
	gatewaytest.Check(t, yaml.Unmarshal(text, &scenarios))
	return scenarios
}

func build(t *testing.T, pkg string) string {
	path := filepath.Join(t.TempDir(), filepath.Base(pkg))
	if output, err := exec.Command("go", "build", "-o", path, pkg).CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, output)
	}
	return path
}
