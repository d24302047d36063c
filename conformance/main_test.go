package conformance

import (
	"encoding/json"
	"io/fs"
	"os"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The tools of gatewaytest.Notes, under the slug notes.
const (
	getNote    = "notes__get_note"
	sendNote   = "notes__send_note"
	deleteNote = "notes__delete_note"
)

const ownerName = "user:" + gatewaytest.OwnerEmail

// notesManifest has the one connector, last, so that lines indented by four add keys to it.
func notesManifest(notes *gatewaytest.Downstream, lines ...string) string {
	manifest := "connectors:\n  - slug: notes\n    provider: mcp\n    url: " + notes.URL + "\n"
	for _, line := range lines {
		manifest += line + "\n"
	}
	return manifest
}

// A scene is a gateway in front of gatewaytest.Notes, and its owner with a signed-in client.
type scene struct {
	*harness.Gateway
	notes  *gatewaytest.Downstream
	owner  *gatewaytest.Person
	token  string
	client *gatewaytest.Client
}

func newScene(t *testing.T, lines ...string) *scene {
	t.Helper()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	return enter(harness.Start(t, notesManifest(notes, lines...)), notes)
}

func enter(g *harness.Gateway, notes *gatewaytest.Downstream) *scene {
	s := &scene{Gateway: g, notes: notes, owner: g.Owner()}
	s.token = s.owner.Token()
	s.client = g.Connect(s.token, gatewaytest.Modern)
	return s
}

// hold makes a write that must be held.
func hold(client *gatewaytest.Client, args string) gatewaytest.Result {
	return client.Call(sendNote, args).Is("pending_approval", "policy_require_approval")
}

func eachEra(t *testing.T, test func(*testing.T, gatewaytest.Era)) {
	t.Helper()
	for _, era := range gatewaytest.Eras() {
		t.Run(string(era), func(t *testing.T) {
			t.Parallel()
			test(t, era)
		})
	}
}

func equal[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}

func lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s holds %q", what, part)
		}
	}
}

// dataFiles returns the content of each file in the data folder, by name.
func dataFiles(t *testing.T, g *harness.Gateway) map[string]string {
	t.Helper()
	files := map[string]string{}
	folder := os.DirFS(g.Data)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		files[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func marshalled(t *testing.T, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Error(err)
	}
	return string(text)
}
