package interruptions

import (
	"context"
	"crypto/tls"
	_ "embed"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"gopkg.in/yaml.v3"

	"gatehouse/internal/egress"
	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

//go:embed testdata/servers.yaml
var serversFile []byte

// programVariable makes the test binary the local program that it names.
const programVariable = "STAND_IN"

func TestMain(m *testing.M) {
	// The sandbox's helper is this binary too, with the program's variables, but it has arguments.
	slug := os.Getenv(programVariable)
	if slug == "" || len(os.Args) > 1 {
		gatewaytest.Main(m)
		return
	}
	_ = readServers()[slug].standIn().Run(context.Background(), &mcp.StdioTransport{}) // It ends with its input.
}

// A server is an entry of servers.yaml.
type server struct {
	// URL is "" for a local program.
	URL        string
	Credential bool
	Tools      map[string]struct {
		Hints struct {
			ReadOnly    bool  `yaml:"readOnlyHint"`
			Destructive *bool `yaml:"destructiveHint"`
			OpenWorld   *bool `yaml:"openWorldHint"`
		}
		Args map[string]any
	}
}

func readServers() map[string]server {
	var file struct{ Servers map[string]server }
	if err := yaml.Unmarshal(serversFile, &file); err != nil {
		panic(err)
	}
	return file.Servers
}

// standIn returns a server with the same tools, which do nothing.
func (s server) standIn() *mcp.Server {
	standIn := mcp.NewServer(&mcp.Implementation{Name: "stand-in", Version: "1"}, nil)
	for name, tool := range s.Tools {
		schema := map[string]any{"type": "object", "properties": tool.Args, "additionalProperties": false}
		hints := &mcp.ToolAnnotations{
			ReadOnlyHint:    tool.Hints.ReadOnly,
			DestructiveHint: tool.Hints.Destructive,
			OpenWorldHint:   tool.Hints.OpenWorld,
		}
		standIn.AddTool(&mcp.Tool{Name: name, InputSchema: schema, Annotations: hints},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
			})
	}
	return standIn
}

// startGateway starts a gateway with no rules, in front of a stand-in for each server at that server's real address.
func startGateway(t *testing.T, servers map[string]server) *gatewaytest.Gateway {
	t.Helper()
	self, err := os.Executable()
	gatewaytest.Check(t, err)
	key := gatewaytest.Variable(t, "VENDOR_KEY", "a-vendor-key")
	var manifest strings.Builder
	manifest.WriteString("policy: {default_mode: risk}\nconnectors:\n")
	for slug, s := range servers {
		keys := fmt.Sprintf("url: %q", s.URL)
		if s.URL == "" {
			keys = fmt.Sprintf("transport: stdio, command: %q, env: {%s: %s, GORACE: atexit_sleep_ms=0}", self, programVariable, slug)
		}
		if s.Credential {
			keys += ", auth: {type: bearer}, accounts: [{label: shared, secret_env: " + key + "}]"
		}
		fmt.Fprintf(&manifest, "  - {slug: %s, provider: mcp, %s}\n", slug, keys)
	}
	guard := serveOnLoopback(t, servers)
	return gatewaytest.StartLoaded(t, manifest.String(), func(s *gateway.Settings) { s.Guard = guard })
}

// serveOnLoopback serves the remote servers' stand-ins at one port, and returns a guard that connects to that port whatever the host.
func serveOnLoopback(t *testing.T, servers map[string]server) *egress.Guard {
	t.Helper()
	var hosts []string
	byHost := map[string]*mcp.Server{}
	for _, s := range servers {
		if s.URL == "" {
			continue
		}
		address, err := url.Parse(s.URL)
		gatewaytest.Check(t, err)
		hosts = append(hosts, address.Host)
		byHost[address.Host] = s.standIn()
	}
	choose := func(r *http.Request) *mcp.Server { return byHost[r.Host] }
	// The SDK would otherwise refuse a public name in the Host header of a request that arrives on loopback.
	options := &mcp.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true}
	vendors := httptest.NewUnstartedServer(mcp.NewStreamableHTTPHandler(choose, options))
	vendors.TLS = &tls.Config{Certificates: []tls.Certificate{gatewaytest.Certify(t, t.TempDir(), hosts...)}}
	vendors.StartTLS()
	t.Cleanup(vendors.Close)

	return egress.New(egress.Options{
		RootCAs: gatewaytest.Trusting().RootCAs,
		Resolver: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
		Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, vendors.Listener.Addr().String())
		},
	})
}
