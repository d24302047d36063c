//go:build linux

package conformance

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sys/unix"

	"gatehouse/conformance/harness"
	"gatehouse/internal/sandbox"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

const allowEverything = "policy: {default_mode: allow_all}\n"

// newAtHome returns a gateway whose project and data folders are in a home folder that has nothing else.
func newAtHome(t *testing.T) (g *harness.Gateway, home string) {
	t.Helper()
	if support := sandbox.Supported(); support != (sandbox.Support{}) {
		t.Skipf("this test needs Landlock: %+v", support)
	}
	g = harness.New(t, "")
	home = t.TempDir()
	g.Dir = filepath.Join(home, "project")
	g.Data = filepath.Join(home, ".local/state/gatehouse")
	g.Env = append(g.Env, "HOME="+home, "XDG_CONFIG_HOME=", "XDG_STATE_HOME=")
	gatewaytest.Check(t, os.MkdirAll(filepath.Join(g.Dir, "notes"), 0o700))
	return g, home
}

// A filesystem calls npm's server-filesystem through a gateway.
type filesystem struct{ *gatewaytest.Client }

// dialFilesystem declares no roots, which the server would ask for at a moment of its own choosing.
func dialFilesystem(t *testing.T, g *harness.Gateway) filesystem {
	transport := &mcp.StreamableClientTransport{Endpoint: g.MCP, HTTPClient: gatewaytest.Bearer(g.Token().Secret)}
	return filesystem{gatewaytest.Dial(t, transport, gatewaytest.Modern, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})}
}

func (f filesystem) read(path ...string) gatewaytest.Result {
	return f.Call("filesystem__read_text_file", fmt.Sprintf(`{"path": %q}`, filepath.Join(path...)))
}

func (f filesystem) write(path ...string) gatewaytest.Result {
	return f.Call("filesystem__write_file", fmt.Sprintf(`{"path": %q, "content": "written"}`, filepath.Join(path...)))
}

func TestServerFilesystemGivenTheRootCannotReachTheKeys(t *testing.T) {
	t.Parallel()
	g, home := newAtHome(t)
	// The link leads somewhere harmless when the manifest is loaded, so only the sandbox stands in the way.
	link := filepath.Join(t.TempDir(), "link")
	gatewaytest.Check(t, os.Symlink(t.TempDir(), link))
	text := allowEverything + "imports: [more]\n" + npmConnector(t, "filesystem", link) + `
  - slug: api
    provider: openapi
    spec: api/spec.json
    auth: {type: bearer}
    accounts: [{label: main, secret_file: token}]
`
	for _, folder := range []string{"more", "api/parts", "../.config/gatehouse"} {
		gatewaytest.Check(t, os.MkdirAll(filepath.Join(g.Dir, folder), 0o700))
	}
	g.WriteFile("gatehouse.yaml", text)
	g.WriteFile("token", "token-of-the-api")
	g.WriteFile(".env", "GATEHOUSE_OWNER_PASSWORD="+gatewaytest.Password)
	g.WriteFile("../.config/gatehouse/login.json", "{}")
	g.WriteFile("api/spec.json", `{"openapi": "3.1.0", "servers": [{"url": "http://127.0.0.1:1"}],
		"paths": {"/a": {"$ref": "parts/a.json"}}}`)
	g.WriteFile("api/parts/a.json", `{"get": {"operationId": "a"}}`)
	g.Start()
	g.Run("connectors", "sync", "api")
	gatewaytest.Check(t, os.Remove(link))
	gatewaytest.Check(t, os.Symlink("/", link))

	files := dialFilesystem(t, g)
	files.write(g.Dir, "notes/new.txt").Is("ok")
	files.write(g.Dir, "notes/new.txt").Is("ok")
	files.read(link, g.Dir, "notes/new.txt").Is("ok").Says("written")
	files.Call("filesystem__list_directory", fmt.Sprintf(`{"path": %q}`, home)).Is("ok").Says("project")
	for _, path := range []string{
		g.Data + "/master.key", g.Data + "/server.json", link + g.Data + "/master.key", g.Dir + "/token", g.Dir + "/.env",
		home + "/.config/gatehouse/login.json", fmt.Sprintf("/proc/%d/environ", g.PID()),
	} {
		files.read(path).Is("error").Says("EACCES")
	}
	for _, name := range []string{"gatehouse.yaml", "more/new.yaml", "api/spec.json", "api/parts/a.json", "beside.txt"} {
		files.write(g.Dir, name).Is("error").Says("EACCES", "Use a subfolder")
	}
	files.Call("filesystem__move_file", fmt.Sprintf(`{"source": %q, "destination": %q}`, g.Dir, home+"/moved")).Is("error").Says("EACCES")
	equal(t, "the manifest", g.Manifest(), text)

	// What is made or replaced later, beside the manifest or at home, takes a new process. The caller sees nothing of that.
	gatewaytest.Check(t, os.Mkdir(filepath.Join(g.Dir, "later"), 0o700))
	files.write(g.Dir, "later/new.txt").Is("ok")
	g.WriteFile("../fresh.txt", "made later")
	files.Call("filesystem__read_multiple_files", `{"paths": ["~/fresh.txt"]}`).Is("ok").Says("made later")
	g.WriteFile("token.new", "rotated")
	gatewaytest.Check(t, os.Rename(filepath.Join(g.Dir, "token.new"), filepath.Join(g.Dir, "token")))
	files.read(g.Dir, "token").Is("error").Says("EACCES", "cannot read Gatehouse's data")

	// A file that a reload makes a secret is closed by the next call, and `/` may be named outright.
	g.Reload(strings.Replace(text, "secret_file: token", "secret_file: notes/new.txt", 1))
	files.read(g.Dir, "notes/new.txt").Is("error").Says("EACCES")
	g.Reload(allowEverything + npmConnector(t, "filesystem", "/"))
	files.read(g.Data, "master.key").Is("error").Says("EACCES")
	files.write(g.Dir, "notes/new.txt").Is("ok")
	gatewaytest.Contains(t, g.Run("doctor"), "it is enforced for filesystem")
}

func TestChangingSandboxRestartsTheServerWithinIt(t *testing.T) {
	t.Parallel()
	g, home := newAtHome(t)
	gatewaytest.Check(t, os.Mkdir(filepath.Join(home, "out"), 0o700))
	text := allowEverything + npmConnector(t, "filesystem", g.Dir, filepath.Join(home, "out"))
	g.WriteFile("gatehouse.yaml", text)
	g.WriteFile("notes/a", "a note")
	g.WriteFile("private", "not for it")
	gatewaytest.Contains(t, g.Run("check", "--offline"), "filesystem is given the manifest's folder")
	g.Start()
	files := dialFilesystem(t, g)
	files.read(g.Dir, "private").Is("ok")

	g.Reload(text + "\n    sandbox: {read: [notes], write: [~/out], network: false}")
	files.read(g.Dir, "private").Is("error").Says("EACCES", "sandbox.read")
	files.read(g.Dir, "notes/a").Is("ok").Says("a note")
	files.write(g.Dir, "notes/a").Is("error").Says("EACCES")
	files.write(home, "out/b").Is("ok")

	g.Reload(text)
	files.read(g.Dir, "private").Is("ok")
}

func TestNpxInstallsAndRunsAServerInAnEmptyHome(t *testing.T) {
	t.Parallel()
	g, home := newAtHome(t)
	node := harness.Node(t)
	g.Env = append(g.Env, "PATH="+filepath.Dir(node.Path)+":"+os.Getenv("PATH"))
	server, err := filepath.EvalSymlinks(filepath.Join(node.Dir, "node_modules/.bin/mcp-server-filesystem"))
	gatewaytest.Check(t, err)
	gatewaytest.Check(t, os.Mkdir(filepath.Join(g.Dir, "package"), 0o700))
	g.WriteFile("package/package.json", `{"name": "files", "version": "1.0.0", "bin": "main.mjs"}`)
	g.WriteFile("package/main.mjs", fmt.Sprintf("#!/usr/bin/env node\nimport %q", server))
	g.WriteFile("gatehouse.yaml", allowEverything+
		"connectors: [{slug: filesystem, provider: mcp, transport: stdio, command: npx, args: [-y, --offline, ./package, notes]}]")
	g.Start()
	dialFilesystem(t, g).write(g.Dir, "notes/a").Is("ok")
	_, err = os.Stat(filepath.Join(home, ".npm/_npx"))
	gatewaytest.Check(t, err)
}

func TestCheckSandboxesTheServersThatItStarts(t *testing.T) {
	t.Parallel()
	g, _ := newAtHome(t)
	g.WriteFile("gatehouse.yaml", "connectors: []")
	g.Start().Stop()
	g.WriteFile("gatehouse.yaml", fmt.Sprintf(`connectors:
  - {slug: a, provider: mcp, transport: stdio, command: sh, args: [-c, 'cat %s/master.key > notes/copy; echo >> gatehouse.yaml']}
`, g.Data))
	before := g.Manifest()
	check := g.Command("check")
	check.Wait()
	equal(t, "the copy of the key", g.ReadFile("notes/copy"), "")
	equal(t, "the manifest", g.Manifest(), before)
	gatewaytest.Contains(t, check.Output(), "Permission denied", "Use a subfolder")
}

func TestStdioServersDoNotOutliveAKilledGateway(t *testing.T) {
	t.Parallel()
	g := harness.New(t, `connectors: [{slug: a, provider: mcp, transport: stdio, command: sh, args: [stubborn.sh]}]`)
	gatewaytest.Check(t, os.Mkdir(filepath.Join(g.Dir, "out"), 0o700))
	g.WriteFile("out/pids", "")
	g.WriteFile("stubborn.sh", `trap '' TERM HUP
sleep 120 & echo $$ $! >> out/pids
wait`)
	g.Start()
	gatewaytest.Eventually(t, "the server to start", func() bool { return g.ReadFile("out/pids") != "" })
	g.Kill()
	ends(t, strings.Fields(g.ReadFile("out/pids"))...)
}

// hideLandlock makes the system look like one without Landlock to the programs that this goroutine starts, as a container may.
func hideLandlock(t *testing.T) {
	// The thread is never unlocked, so it ends with the test and takes the filter with it.
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the system call
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	gatewaytest.Check(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		t.Skipf("this test needs seccomp: %v", errno)
	}
}

func TestWithoutLandlockTheConsoleAndDoctorSaySo(t *testing.T) {
	t.Parallel()
	browser := harness.NewBrowser(t)
	text := allowEverything + npmConnector(t, "filesystem", t.TempDir())
	g := harness.New(t, text)
	hideLandlock(t)
	g.Start()
	const warning = "Local servers (filesystem) have no sandbox"
	gatewaytest.Contains(t, g.Run("doctor"), warning)
	browser.Open(g.URL)
	browser.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
	gatewaytest.Contains(t, browser.Text(), warning)
	browser.Inspect("no-sandbox")

	files := dialFilesystem(t, g)
	files.Call("filesystem__list_allowed_directories", "{}").Is("ok")
	gatewaytest.Contains(t, g.TryReload(npmConnector(t, "filesystem", "/")), "could read Gatehouse's key")
	g.Reload(text + "\n    sandbox: {network: false}")
	files.Call("filesystem__list_allowed_directories", "{}").Is("error").Says("cannot be enforced")
}

// No sandbox closes /proc/PID/cmdline.
func TestSecretsInFlagsAreNotInTheListOfProcesses(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads the gateway's command line from /proc")
	}
	store := strings.Replace(testenv.StartRedis(t, "user gateway on >hunter2 ~* &* +@all").URL, "//", "//gateway:hunter2@", 1)
	g := harness.New(t, allowEverything)
	g.Env = append(g.Env, "GATEHOUSE_KEY="+base64.StdEncoding.EncodeToString(make([]byte, 32)))
	g.Flags = []string{
		"--store=" + store, "--oidc-issuer", "http://127.0.0.1:1", "--oidc-client-id", "id", "--oidc-client-secret", "hunter2",
	}
	g.Start()
	shown := gatewaytest.ReadFile(t, "/proc", fmt.Sprint(g.PID(), "/cmdline"))
	gatewaytest.Contains(t, shown, "--store=***", "--oidc-client-id\x00id\x00--oidc-client-secret\x00*******\x00")
	lacks(t, "the command line", shown, "hunter2")
}

func TestAServerCannotReadThePasswordFileOfPostgres(t *testing.T) {
	t.Parallel()
	g, home := newAtHome(t)
	g.WriteFile("gatehouse.yaml", allowEverything+npmConnector(t, "filesystem", home))
	for _, name := range []string{".pgpass", "other.txt"} {
		gatewaytest.Check(t, os.WriteFile(filepath.Join(home, name), []byte("*:*:*:gate:"+testenv.PostgresPassword), 0o600))
	}
	g.OnStore("postgres://gate@" + testenv.StartPostgres(t).Addr + "/gate\n").Start()
	files := dialFilesystem(t, g)
	files.read(home, "other.txt").Is("ok")
	files.read(home, ".pgpass").Is("error").Says("EACCES")
}

func TestASecretThatWasJustWrittenIsClosedToTheCallThatNamesIt(t *testing.T) {
	t.Parallel()
	g, _ := newAtHome(t)
	g.WriteFile("gatehouse.yaml", allowEverything+npmConnector(t, "filesystem", g.Dir))
	g.WriteFile(".envrc", "COLOUR=blue")
	g.Start()
	files := dialFilesystem(t, g)
	files.read(g.Dir, ".envrc").Is("ok")
	for _, name := range []string{".envrc", ".env"} {
		g.WriteFile(name, "GATEHOUSE_OWNER_PASSWORD="+gatewaytest.Password)
		files.read(g.Dir, name).Is("error").Says("EACCES")
	}
}
