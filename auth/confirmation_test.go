package auth_test

import (
	"database/sql"
	"net/http"
	"net/url"
	"path/filepath"
	"testing"

	"gatehouse/auth/authtest"
	"gatehouse/internal/store/sqlite"
	"gatehouse/server/api"
	"gatehouse/server/gateway/gatewaytest"
)

const accessPage = "/projects/default/access"

// inviteWith returns the link that an API token gets for a new person.
func inviteWith(t *testing.T, g *gatewaytest.Gateway, token, email string) string {
	t.Helper()
	reply := g.REST(token, "POST /v1/users", `{"email": "`+email+`"}`)
	gatewaytest.Equal(t, "the status of the invite", reply.Status, http.StatusOK)
	return gatewaytest.Decode[map[string]any](t, reply.Body)["url"].(string)
}

// postAnyway sends a form that the page does not offer, with the person's CSRF token.
func postAnyway(t *testing.T, g *gatewaytest.Gateway, person *gatewaytest.Person, link string, fields ...string) gatewaytest.Response {
	t.Helper()
	req := person.Open(g.URL + "/me/tokens").Form(append([]string{"next", "/"}, fields...)...)
	target, err := url.Parse(link)
	gatewaytest.Check(t, err)
	req.URL = target
	return person.Do(req)
}

// holdFor makes a call of the person's own that is held.
func holdFor(g *gatewaytest.Gateway, person *gatewaytest.Person) (*gatewaytest.Client, gatewaytest.Result) {
	client := g.Connect(person.Token(), gatewaytest.Modern)
	return client, gatewaytest.Hold(client, `{"text": "mine"}`)
}

// confirmLocally confirms a person as a command on the server's machine does.
func confirmLocally(g *gatewaytest.Gateway, email string) {
	g.API("PATCH /v1/users/"+email, `{"confirmed": true}`)
}

// cannotApprove checks that a person who needs confirmation cannot approve a call, and is told why.
func cannotApprove(t *testing.T, g *gatewaytest.Gateway, person *gatewaytest.Person, held gatewaytest.Result) {
	t.Helper()
	for _, decision := range []string{"approve", "always"} {
		reply := postAnyway(t, g, person, held.ApprovalURL, "decision", decision)
		if reply.Status != http.StatusForbidden && reply.Status != http.StatusNotFound {
			t.Fatalf("%q from someone who needs confirmation got %d", decision, reply.Status)
		}
	}
	gatewaytest.Contains(t, person.Open(held.ApprovalURL).Text, "because a token let you in", "Ask an admin to confirm")
}

func cannotApproveTheirOwn(t *testing.T, g *gatewaytest.Gateway, person *gatewaytest.Person) {
	t.Helper()
	_, held := holdFor(g, person)
	cannotApprove(t, g, person, held)
}

func approvesTheirOwn(g *gatewaytest.Gateway, person *gatewaytest.Person) {
	client, held := holdFor(g, person)
	person.Approve(held.ApprovalURL)
	client.Await(held).Is("ok")
}

func TestWhomATokenLetsInApprovesNothingUntilConfirmed(t *testing.T) {
	t.Parallel()
	const admins = "access: {admins: [user:ada@example.com]}"
	s := gatewaytest.NewScene(t, admins)
	g := s.Gateway
	ada := g.AddMembers("default", "ada@example.com")[0]

	t.Run("an invite, confirmed in the browser", func(t *testing.T) {
		bo := g.Accept("bo@example.com", inviteWith(t, g, ada.API, "bo@example.com"))
		client, held := holdFor(g, bo)
		cannotApprove(t, g, bo, held)
		s.Notes.Saw(0, "send_note")

		for _, token := range []string{ada.API, g.Token("audience", "api").Secret} {
			reply := g.REST(token, "PATCH /v1/users/bo@example.com", `{"confirmed": true}`)
			gatewaytest.Equal(t, "the status of a token's confirmation", reply.Status, http.StatusForbidden)
		}
		gatewaytest.Equal(t, "the status of their own confirmation",
			postAnyway(t, g, bo, g.URL+accessPage, "confirm", "bo@example.com").Status, http.StatusForbidden)
		listed := gatewaytest.Decode[api.UserList](t, g.API("GET /v1/users", "")).Users[1]
		gatewaytest.Equal(t, "who is listed after ada", listed.Email, "bo@example.com")
		gatewaytest.Contains(t, listed.ConfirmationReason, "invited on", "of ada@example.com")
		gatewaytest.Contains(t, ada.Open(g.URL+"/").Text, "whom a token let in")
		afterwards := ada.Open(g.URL+accessPage).Submit("confirm", "bo@example.com")
		gatewaytest.Lacks(t, "the page afterwards", afterwards.Text, "People to confirm")
		bo.Approve(held.ApprovalURL)
		client.Await(held).Is("ok")
		gatewaytest.Equal(t, "who confirmed", g.Audit("user_confirmed")[0].Caller, "user:ada@example.com")
	})
	t.Run("the owner's token, confirmed on the server's machine", func(t *testing.T) {
		link := inviteWith(t, g, g.Token("audience", "api").Secret, "cy@example.com")
		early := g.TryAPI("PATCH /v1/users/cy@example.com", `{"confirmed": true}`)
		cy := g.Accept("cy@example.com", link)
		cannotApproveTheirOwn(t, g, cy)
		gatewaytest.Contains(t, early.Body, "has not used their link yet")
		confirmLocally(g, "cy@example.com")
		confirmLocally(g, "cy@example.com")
		approvesTheirOwn(g, cy)
	})
	t.Run("the latest link decides", func(t *testing.T) {
		g.Invite("di@example.com")
		di := g.Accept("di@example.com", inviteWith(t, g, ada.API, "di@example.com"))
		cannotApproveTheirOwn(t, g, di)
		approvesTheirOwn(g, g.Accept("di@example.com", g.Reset("di@example.com")))

		inviteWith(t, g, ada.API, "ed@example.com")
		approvesTheirOwn(g, g.AddPerson("ed@example.com"))
	})
	t.Run("enabling", func(t *testing.T) {
		flo := g.AddPerson("flo@example.com")
		g.REST(ada.API, "PATCH /v1/users/flo@example.com", `{"disabled": false}`)
		approvesTheirOwn(g, flo)
		g.SetDisabled("flo@example.com", true)
		g.REST(ada.API, "PATCH /v1/users/flo@example.com", `{"disabled": false}`)
		cannotApproveTheirOwn(t, g, flo)
		g.SetDisabled("flo@example.com", true)
		g.SetDisabled("flo@example.com", false)
		cannotApproveTheirOwn(t, g, flo)
	})
	t.Run("named an admin and an approver afterwards", func(t *testing.T) {
		gus := g.Accept("gus@example.com", inviteWith(t, g, ada.API, "gus@example.com"))
		g.Accept("hal@example.com", inviteWith(t, g, ada.API, "hal@example.com"))
		manifest := gatewaytest.NotesManifest(s.Notes, "    approvers: [user:gus@example.com]", "access: {admins: [user:gus@example.com]}")
		g.Reload(manifest)
		g.Restart()
		client := g.Connect(s.AccessToken, gatewaytest.Modern)
		held := gatewaytest.Hold(client, `{"text": "the owner's"}`)
		cannotApprove(t, g, gus, held)
		for page, fields := range map[string][]string{
			accessPage:                           {"confirm", "hal@example.com"},
			"/projects/default/connectors/notes": {"set", "always_run send_note"},
			"/projects/default/connectors/_add":  {"app", "linear"},
		} {
			gatewaytest.Equal(t, "the status at "+page, postAnyway(t, g, gus, g.URL+page, fields...).Status, http.StatusForbidden)
		}
		gatewaytest.Equal(t, "the manifest", g.Manifest(), manifest)
		gatewaytest.Contains(t, s.Person.Open(g.URL+accessPage).Text, "gus@example.com admin in default · named approver in default")
		confirmLocally(g, "gus@example.com")
		gus.Approve(held.ApprovalURL)
		client.Await(held).Is("ok")
	})
}

func TestATokenCannotAcceptAChangeThatLiftsAHold(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Offer(gatewaytest.Notes(t, gatewaytest.Modern), gatewaytest.ToolJSON("wipe", "", gatewaytest.DestructiveHint))
	g := gatewaytest.StartLoaded(t, gatewaytest.NotesManifest(notes))
	gatewaytest.Offer(notes, gatewaytest.ToolJSON("wipe", "", gatewaytest.ReadOnlyHint))
	reply := g.REST(g.Token("audience", "api").Secret, "POST /v1/projects/default/connectors/notes/sync", `{"accept": true}`)
	g.Raw(g.Token().Secret, gatewaytest.Modern).Call("notes__wipe", `{}`).Is("pending_approval")
	gatewaytest.Equal(t, "the status", reply.Status, http.StatusForbidden)
	gatewaytest.Contains(t, reply.Body, g.URL+"/projects/default/connectors/notes/changes")
}

func TestCompanySignInDoesNotConfirmWhatOnlyAnInviteGives(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	provider := authtest.ServeProvider(t)
	g := startWithProvider(t, provider, gatewaytest.NotesManifest(notes))
	token := g.Token("audience", "api").Secret

	inviteWith(t, g, token, "guest@elsewhere.example")
	cannotApproveTheirOwn(t, g, signInAt(t, g, provider, "guest", "guest@elsewhere.example"))

	// The manifest lets Ana in whether or not she was invited.
	g.Reload(gatewaytest.NotesManifest(notes, "access: {members: [domain:corp.example]}"))
	inviteWith(t, g, token, "ana@corp.example")
	approvesTheirOwn(g, signInAt(t, g, provider, "ana", "ana@corp.example"))

	g.SetDisabled("ana@corp.example", true)
	g.REST(token, "PATCH /v1/users/ana@corp.example", `{"disabled": false}`)
	cannotApproveTheirOwn(t, g, signInAt(t, g, provider, "ana", "ana@corp.example"))
}

func TestPeopleFromAnEarlierVersionAreAssessedByTheAuditLog(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes, "access: {admins: [user:ada@example.com]}"))
	// forget leaves the people as an earlier version stored them, with no note of how they came in.
	forget := func() {
		g.Stop()
		db, err := sql.Open("sqlite", filepath.Join(g.Data, sqlite.FileName))
		gatewaytest.Check(t, err)
		_, err = db.ExecContext(t.Context(), `UPDATE records
			SET value = CAST(json_remove(CAST(value AS TEXT), '$.confirmed', '$.let_in_by') AS BLOB) WHERE kind = 'auth.user'`)
		gatewaytest.Check(t, err)
		gatewaytest.Check(t, db.Close())
		g.Start()
	}
	ada := g.AddMembers("default", "ada@example.com")[0]
	byAdmin := g.Accept("bo@example.com", inviteWith(t, g, ada.API, "bo@example.com"))
	ownersToken := g.Token("audience", "api")
	byOwner := g.Accept("cy@example.com", inviteWith(t, g, ownersToken.Secret, "cy@example.com"))
	g.Revoke(ownersToken.ID)
	local := g.AddPerson("di@example.com")

	forget()
	cannotApproveTheirOwn(t, g, byAdmin)
	cannotApproveTheirOwn(t, g, byOwner)
	approvesTheirOwn(g, ada.Person)
	approvesTheirOwn(g, local)
	gatewaytest.Contains(t, g.Output(), "bo@example.com", "cy@example.com", "cannot approve until they are confirmed")

	// The answer is kept, so it outlasts the records.
	archive := g.API("GET /v1/audit/archive?before=2999-01-01", "")
	g.API("POST /v1/audit/archive", archive)
	g.Restart()
	approvesTheirOwn(g, local)
	forget()
	cannotApproveTheirOwn(t, g, local)
}
