package conformance

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The tools of harness.Notes, under the slug notes.
const (
	getNote    = "notes__get_note"
	sendNote   = "notes__send_note"
	deleteNote = "notes__delete_note"
)

const ownerName = "user:" + harness.OwnerEmail

// notesManifest has the one connector, last, so that lines indented by four add keys to it.
func notesManifest(notes *harness.Downstream, lines ...string) string {
	manifest := "connectors:\n  - slug: notes\n    provider: mcp\n    url: " + notes.URL + "\n"
	for _, line := range lines {
		manifest += line + "\n"
	}
	return manifest
}

// A scene is a gateway in front of harness.Notes, and its owner with a signed-in client.
type scene struct {
	*harness.Gateway
	notes  *harness.Downstream
	owner  *harness.Person
	token  string
	client *harness.Client
}

func newScene(t *testing.T, lines ...string) *scene {
	t.Helper()
	notes := harness.Notes(t, harness.Modern)
	return enter(harness.Start(t, notesManifest(notes, lines...)), notes)
}

func enter(g *harness.Gateway, notes *harness.Downstream) *scene {
	s := &scene{Gateway: g, notes: notes, owner: g.Owner()}
	s.token = s.owner.Token()
	s.client = g.Connect(s.token, harness.Modern)
	return s
}

// hold makes a write that must be held.
func hold(client *harness.Client, args string) harness.Result {
	return client.Call(sendNote, args).Is("pending_approval", "policy_require_approval")
}

func eachEra(t *testing.T, test func(*testing.T, harness.Era)) {
	t.Helper()
	for _, era := range harness.Eras() {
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
