package gatewaytest

import "testing"

// The tools of [Notes], as a gateway publishes them under the slug notes.
const (
	GetNote    = "notes__get_note"
	SendNote   = "notes__send_note"
	DeleteNote = "notes__delete_note"
)

// OwnerName is the owner as rules and the audit log name them.
const OwnerName = "user:" + OwnerEmail

// AllowAll is the line of a manifest that lets every call run unasked.
const AllowAll = "policy: {default_mode: allow_all}"

// StagesManifest allows everything on the stages, which come last, each with these settings.
func StagesManifest(stages []*Stage, settings ...string) string {
	manifest := AllowAll + "\nlimits: [{match: '*', per: caller, rate: 100000/m}]\nconnectors:\n"
	for _, stage := range stages {
		manifest += stage.Connector(settings...)
	}
	return manifest
}

// EachStage runs a test once for each stage, in parallel.
func EachStage(t *testing.T, stages []*Stage, test func(*testing.T, *Stage)) {
	t.Helper()
	for _, stage := range stages {
		t.Run(stage.Slug, func(t *testing.T) {
			t.Parallel()
			test(t, stage)
		})
	}
}

// NotesManifest returns a manifest with the one connector notes, followed by further lines.
// The connector comes last, so that lines indented by four spaces add keys to it.
func NotesManifest(notes *Downstream, lines ...string) string {
	manifest := "connectors:\n  - slug: notes\n    provider: mcp\n    url: " + notes.URL + "\n"
	for _, line := range lines {
		manifest += line + "\n"
	}
	return manifest
}

// A Scene is where most tests begin: a gateway in front of [Notes], and its owner with a connected client.
type Scene struct {
	*Gateway
	Notes *Downstream
	// Person is the owner's browser, which is signed in.
	Person *Person
	// AccessToken is what the owner granted to Client.
	AccessToken string
	Client      *Client
}

// NewScene starts a scene on [NotesManifest] with these further lines.
func NewScene(t T, lines ...string) *Scene {
	t.Helper()
	notes := Notes(t, Modern)
	return Enter(Start(t, NotesManifest(notes, lines...)), notes)
}

// Enter signs the owner in at a running gateway, and connects their client.
func Enter(g *Gateway, notes *Downstream) *Scene {
	g.t.Helper()
	s := &Scene{Gateway: g, Notes: notes, Person: g.Owner()}
	s.AccessToken = s.Person.Token()
	s.Client = g.Connect(s.AccessToken, Modern)
	return s
}

// Hold calls [SendNote], which the policy must hold for approval.
func Hold(client *Client, args string) Result {
	client.t.Helper()
	return client.Call(SendNote, args).Is("pending_approval", "policy_require_approval")
}
