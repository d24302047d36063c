package conformance

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// Programs that others wrote, on both sides of the gateway.

func TestInspectorAsAClient(t *testing.T) {
	t.Parallel()
	g := startEverything(t)
	token := g.Owner().Token()
	home := t.TempDir()
	inspect := func(era string, args ...string) *testenv.Process {
		cmd := harness.Node(t, append([]string{
			"node_modules/.bin/mcp-inspector", "--cli", "--server-url", g.MCP, "--transport", "http", "--protocol-era", era,
			"--header", "Authorization: Bearer " + token, "--stored-auth-only", "--connect-timeout", "0", "--method",
		}, args...)...)
		cmd.Env = append(cmd.Env, "HOME="+home, "MCP_INSPECTOR_SECRET_STORE=memory")
		return testenv.Spawn(t, cmd)
	}
	prints := func(p *testenv.Process, parts ...string) {
		t.Helper()
		equal(t, "the exit code of "+p.String(), p.Wait(), 0)
		gatewaytest.Contains(t, p.Stdout(), parts...)
	}
	g.Run("connectors", "show", "everything") // waits for the catalogue

	// With --strict it fails on a schema that some client would reject.
	list := inspect("legacy", "tools/list", "--strict")
	prints(list, `"everything__get_sum"`, `"await_approval"`)
	lacks(t, "the list", list.Stdout(), "everything__get_env")
	prints(inspect("legacy", "prompts/get", "--prompt-name", "everything__args-prompt", "--prompt-args", "city=Oslo"), "weather in Oslo")
	prints(inspect("modern", "tools/call", "--tool-name", "everything__get_sum", "--tool-arg", "a=2", "b=40"), "is 42", "gatehouse/call")
	prints(inspect("modern", "resources/read", "--uri", "demo://resource/dynamic/text/7"), "Resource 7")

	// The tool has an output schema, which the hold does not fit.
	held := inspect("legacy", "tools/call", "--tool-name", "everything__get_structured_content", "--tool-arg", "location=Chicago")
	held.Wait()
	gatewaytest.ParseResult(t, held.Stdout()).Is("pending_approval").Says(g.URL + "/approvals/")
}

func TestMCPRemoteSignsInByItself(t *testing.T) {
	t.Parallel()
	g := startEverything(t)
	saved := t.TempDir()
	owner := g.Owner()
	_, port, _ := strings.Cut(testenv.Address(t), ":")
	launch := func() *bridge {
		cmd := harness.Node(t, "node_modules/.bin/mcp-remote", g.MCP, port, "--host", "127.0.0.1", "--auth-timeout", "90")
		// These make the program "true" its browser.
		cmd.Env = append(
			cmd.Env,
			"MCP_REMOTE_CONFIG_DIR="+saved,
			"BROWSER=true",
			"XDG_CURRENT_DESKTOP=X-Generic",
			"DISPLAY=",
			"WAYLAND_DISPLAY=",
		)
		return &bridge{Process: testenv.Spawn(t, cmd), t: t}
	}

	remote := launch()
	link, err := url.Parse(remote.Expect(`visiting:\s+(\S+)\n`))
	if err != nil {
		t.Fatal(err)
	}
	gatewaytest.Do(
		t,
		gatewaytest.NewRequest(t, http.MethodGet, link.Query().Get("redirect_uri")+"?"+owner.Consent(link.String()).Encode(), ""),
	)
	remote.initialize()
	gatewaytest.Contains(t, remote.ask("tools/list", `{}`), `"everything__get_sum"`)
	gatewaytest.Contains(
		t,
		remote.ask("prompts/get", `{"name": "everything__args-prompt", "arguments": {"city": "Oslo"}}`),
		"weather in Oslo",
	)
	held := remote.call("everything__get_structured_content", `{"location": "Chicago"}`).Is("pending_approval")
	owner.Approve(held.ApprovalURL)
	gatewaytest.Contains(
		t,
		string(remote.call("await_approval", `{"execution_id": "`+held.ExecutionID+`"}`).Is("ok").Structured),
		"temperature",
	)

	g.Restart()
	remote.call("everything__get_sum", `{"a": 2, "b": 40}`).Is("ok").Says("42")

	remote.Stop()
	remote = launch()
	remote.initialize()
	remote.call("everything__get_sum", `{"a": 1, "b": 2}`).Is("ok").Says("3")
	lacks(t, "the output of a second launch", remote.Output(), "Please authorize")
}

// A bridge is a program that speaks MCP on its standard input and output.
type bridge struct {
	*testenv.Process
	t      *testing.T
	lastID int
}

func (b *bridge) initialize() {
	b.ask(
		"initialize",
		`{"protocolVersion": "`+string(gatewaytest.Legacy)+`", "capabilities": {}, "clientInfo": {"name": "desktop", "version": "1"}}`,
	)
	fmt.Fprintln(b.Stdin, `{"jsonrpc": "2.0", "method": "notifications/initialized"}`)
}

func (b *bridge) ask(method, params string) string {
	b.t.Helper()
	b.lastID++
	fmt.Fprintf(b.Stdin, `{"jsonrpc": "2.0", "id": %d, "method": %q, "params": %s}`+"\n", b.lastID, method, params)
	line := b.Expect(fmt.Sprintf(`(?m)^(\{(?:"jsonrpc":"2.0","id":%d,.*|.*"id":%[1]d\}))\n`, b.lastID))
	result := gatewaytest.Decode[map[string]jsontext.Value](b.t, line)["result"]
	if result == nil {
		b.t.Fatalf("%s: %s", method, line)
	}
	return string(result)
}

func (b *bridge) call(tool, args string) gatewaytest.Result {
	b.t.Helper()
	return gatewaytest.ParseResult(b.t, b.ask("tools/call", `{"name": "`+tool+`", "arguments": `+args+`}`))
}

func TestServerEverythingAsADownstream(t *testing.T) {
	t.Parallel()
	for transport, server := range map[string]struct{ mode, path string }{"http": {"streamableHttp", "/mcp"}, "sse": {"sse", "/sse"}} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			g := harness.Start(
				t,
				fmt.Sprintf("policy: {default_mode: allow_all}\nconnectors: [{slug: everything, provider: mcp, transport: %s, url: %q}]",
					transport, harness.Everything(t, server.mode)+server.path),
			)
			gatewaytest.Contains(t, g.Run("connectors", "show", "everything"), "trigger_sampling_request")
			eachEra(t, func(t *testing.T, era gatewaytest.Era) {
				client := newDesktop(t, g, era, "file:///projects/atlas")
				useEverythingsTools(t, client)
				useEverythingsContent(t, client)
			})
		})
	}
}

func useEverythingsTools(t *testing.T, d *desktop) {
	// The server asks for the roots 350 ms after the handshake, on a timer. That usually falls within this call,
	// and splits it into rounds for a 2026-07-28 client while the progress goes on.
	d.call("everything__trigger_long_running_operation", `{"duration": 0.4, "steps": 200}`).Is("ok")
	gatewaytest.Eventually(t, "every progress notice", func() bool { return d.progress.Load() == 200 })

	d.call("everything__get_roots_list", `{}`).Is("ok").Says("file:///projects/atlas")
	d.call("everything__echo", `{"message": "héllo"}`).Is("ok").Says("héllo")
	d.call("everything__get_sum", `{"a": "two", "b": 1}`).Is("denied", "invalid_arguments")
	gatewaytest.Contains(t, d.call("everything__get_tiny_image", `{}`).Is("ok").JSON, `"image/png"`)
	gatewaytest.Contains(t, d.call("everything__get_resource_links", `{"count": 2}`).Is("ok").JSON, `"resource_link"`)
	gatewaytest.Contains(t, string(d.call("everything__get_structured_content", `{"location": "Chicago"}`).Is("ok").Structured), "humidity")
	d.call("everything__trigger_sampling_request", `{"prompt": "a haiku"}`).Is("ok").Says("You asked:", "a haiku")
	d.call("everything__trigger_elicitation_request", `{}`).Is("ok").Says("Ada Lovelace")
}

func useEverythingsContent(t *testing.T, d *desktop) {
	ctx := t.Context()
	const document, completable = "demo://resource/static/document/architecture.md", "everything__completable-prompt"
	gatewaytest.Contains(t, d.text(d.ListPrompts(ctx, nil)), `"everything__simple-prompt"`, completable)
	gatewaytest.Contains(
		t,
		d.text(d.GetPrompt(ctx, &mcp.GetPromptParams{Name: "everything__args-prompt", Arguments: map[string]string{"city": "Oslo"}})),
		"weather in Oslo",
	)
	gatewaytest.Contains(t, d.text(d.Complete(ctx, &mcp.CompleteParams{
		Ref: &mcp.CompleteReference{
			Type: "ref/prompt",
			Name: completable,
		},
		Argument: mcp.CompleteParamsArgument{Name: "department", Value: "Eng"},
	})), `["Engineering"]`)
	gatewaytest.Contains(t, d.text(d.ListResources(ctx, nil)), document)
	gatewaytest.Contains(t, d.text(d.ListResourceTemplates(ctx, nil)), "demo://resource/dynamic/text/{resourceId}")
	gatewaytest.Contains(t, d.read(document), "Architecture")
	gatewaytest.Contains(t, d.read("demo://resource/dynamic/text/7"), "Resource 7")
	gatewaytest.Contains(t, d.read("demo://resource/dynamic/blob/7"), `"blob"`)
}

func TestServerMemoryAsADownstream(t *testing.T) {
	t.Parallel()
	const graph = "memory://knowledge-graph"
	file := filepath.Join(t.TempDir(), "memory.jsonl")
	g := harness.Start(t, "policies: [{match: memory.create_*, action: always_run}]\n"+
		npmConnector(t, "memory")+"\n    env: {MEMORY_FILE_PATH: "+file+"}")
	g.Run("connectors", "show", "memory") // waits for the catalogue
	for _, era := range gatewaytest.Eras() {
		d := newDesktop(t, g, era)
		name := "Ada of " + string(era)
		create := func(name string) {
			d.call(
				"memory__create_entities",
				`{"entities": [{"name": "`+name+`", "entityType": "person", "observations": ["writes notes"]}]}`,
			).Is(
				"ok",
			)
		}
		create(name)
		d.call("memory__search_nodes", `{"query": "notes"}`).Is("ok").Says(name)
		gatewaytest.Contains(t, d.read(graph), name)

		if err := d.Subscribe(t.Context(), &mcp.SubscribeParams{URI: graph}); err != nil {
			t.Fatal(err)
		}
		guests := 0 // on 2026-07-28 the SDK does not wait for the subscription to take effect
		gatewaytest.Eventually(t, "a notice of the changed graph", func() bool {
			guests++
			create(fmt.Sprint("Guest ", era, guests))
			return d.updates.Load() > 0
		})

		held := d.call("memory__delete_entities", `{"entityNames": ["`+name+`"]}`).Is("pending_approval")
		gatewaytest.Contains(t, d.read(graph), name)
		g.Owner().Approve(held.ApprovalURL)
		d.call("await_approval", `{"execution_id": "`+held.ExecutionID+`"}`).Is("ok")
		lacks(t, "the graph", d.read(graph), name)
	}
	if stored, err := os.ReadFile(file); err != nil || !strings.Contains(string(stored), "Guest") {
		t.Errorf("the file that env names holds %q: %v", stored, err)
	}
}

func TestServerFilesystemKeepsToItsFolders(t *testing.T) {
	t.Parallel()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	given := top + "/given"
	inner := top + "/given/inner"
	private := top + "/private"
	for _, err := range []error{
		os.MkdirAll(inner, 0o700), os.Mkdir(private, 0o700), os.Symlink(private, given+"/link"),
		os.WriteFile(private+"/diary.txt", []byte("for my eyes"), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	g := harness.Start(t, "policy: {default_mode: allow_all}\n"+npmConnector(t, "filesystem", given))
	g.Run("connectors", "show", "filesystem") // waits for the catalogue
	eachEra(t, func(t *testing.T, era gatewaytest.Era) {
		d := newDesktop(
			t,
			g,
			era,
			"file://"+private,
			"file://"+top,
			"file://"+given+"/link",
			"file://"+given+"/../private",
			"file://"+given+"/%2E%2E/private",
			"file://"+inner,
		)
		// The server takes roots in place of its folders. The one that narrows them shows when it has.
		var allowed []string
		gatewaytest.Eventually(t, "the server to take the roots", func() bool {
			allowed = strings.Split(d.call("filesystem__list_allowed_directories", `{}`).Is("ok").Text, "\n")[1:]
			return slices.Contains(allowed, inner)
		})
		equal(t, "the allowed folders", strings.Join(allowed, " "), inner)
		d.call("filesystem__read_text_file", `{"path": "`+private+`/diary.txt"}`).Is("error").Says("Access denied")

		note := inner + "/" + string(era) + ".txt"
		d.call("filesystem__write_file", `{"path": "`+note+`", "content": "one\ntwo ✓"}`).Is("ok")
		d.call("filesystem__read_text_file", `{"path": "`+note+`"}`).Is("ok").Says("one\ntwo ✓")
		if written, err := os.ReadFile(note); err != nil || string(written) != "one\ntwo ✓" {
			t.Errorf("the file holds %q: %v", written, err)
		}
	})
}

// Servers such as server-filesystem ask for roots once, and answer calls without waiting for them.
func TestRootsAskedForAsACallEndsComeWithTheNext(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Legacy)
	notes.On("get_note", func(e *gatewaytest.Exchange) {
		e.Writer.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(
			e.Writer,
			"data: %s\n\ndata: %s\n\n",
			`{"jsonrpc":"2.0","id":"r","method":"roots/list"}`,
			`{"jsonrpc":"2.0","id":`+e.ID+`,"result":{"content":[]}}`,
		)
	})
	d := newDesktop(t, harness.Start(t, notesManifest(notes)), gatewaytest.Modern, "file:///projects/atlas")
	d.call(getNote, `{}`).Is("ok")
	notes.On("get_note", nil)
	gatewaytest.Eventually(t, "the roots", func() bool {
		d.call(getNote, `{}`).Is("ok")
		return slices.ContainsFunc(
			notes.Requests(),
			func(r gatewaytest.Request) bool { return strings.Contains(r.Body, "file:///projects/atlas") },
		)
	})
}

// npmConnector is a manifest's connectors, with npm's server of this name over stdio.
func npmConnector(t *testing.T, name string, args ...string) string {
	node := harness.Node(t)
	list, _ := json.Marshal(append([]string{filepath.Join(node.Dir, "node_modules/.bin/mcp-server-"+name)}, args...))
	return fmt.Sprintf(
		"connectors:\n  - slug: %s\n    provider: mcp\n    transport: stdio\n    command: %q\n    args: %s",
		name,
		node.Path,
		list,
	)
}

// A desktop is a client with a model, a person and roots, and a sign-in of its own.
type desktop struct {
	*mcp.ClientSession
	t                 *testing.T
	progress, updates atomic.Int32
}

func newDesktop(t *testing.T, g *harness.Gateway, era gatewaytest.Era, roots ...string) *desktop {
	d := &desktop{t: t}
	client := mcp.NewClient(&mcp.Implementation{Name: "desktop", Version: "1"}, &mcp.ClientOptions{
		CreateMessageHandler: func(_ context.Context, r *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			asked := r.Params.Messages[0].Content.(*mcp.TextContent).Text
			return &mcp.CreateMessageResult{Role: "assistant", Model: "parrot", Content: &mcp.TextContent{Text: "You asked: " + asked}}, nil
		},
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada Lovelace"}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			if r.Params.ProgressToken == "mine" {
				d.progress.Add(1)
			}
		},
		ResourceUpdatedHandler: func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { d.updates.Add(1) },
	})
	for _, uri := range roots {
		client.AddRoots(&mcp.Root{URI: uri})
	}
	transport := &mcp.StreamableClientTransport{Endpoint: g.MCP, HTTPClient: gatewaytest.Bearer(g.Owner().Token())}
	var err error
	if d.ClientSession, err = client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: string(era)}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Close() })
	equal(t, "the protocol", d.InitializeResult().ProtocolVersion, string(era))
	return d
}

// text returns a result as JSON.
func (d *desktop) text(result any, err error) string {
	d.t.Helper()
	var text []byte
	if err == nil {
		text, err = json.Marshal(result)
	}
	if err != nil {
		d.t.Fatal(err)
	}
	return string(text)
}

func (d *desktop) call(tool, args string) gatewaytest.Result {
	d.t.Helper()
	params := &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(args), Meta: mcp.Meta{"progressToken": "mine"}}
	return gatewaytest.ParseResult(d.t, d.text(d.CallTool(d.t.Context(), params)))
}

func (d *desktop) read(uri string) string {
	d.t.Helper()
	return d.text(d.ReadResource(d.t.Context(), &mcp.ReadResourceParams{URI: uri}))
}
