package gatewaytest

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

func TestHeldCallOutlastsARestart(t *testing.T) {
	t.Parallel()
	s := NewScene(t)
	held := Hold(s.Client, `{"text": "hello"}`)
	s.Restart()
	s.Person.Approve(held.ApprovalURL)
	s.Client.Await(held).Is("ok").Says("hello")
	s.Recorded(held, "ok")
}

func TestFleetSharesAHeldCall(t *testing.T) {
	t.Parallel()
	notes := Notes(t, Modern)
	f := StartFleet(t, 2, NotesManifest(notes))
	s := Enter(f.Gateway, notes)
	held := Hold(f.Replicas[0].Connect(s.AccessToken, Modern), `{}`)
	s.Person.Approve(held.ApprovalURL)
	f.Replicas[1].Connect(s.AccessToken, Modern).Await(held).Is("ok")
	f.VerifyAudit()
}

func TestEveryStageAnswers(t *testing.T) {
	t.Parallel()
	for _, stage := range Stages(t) {
		g := Start(t, "policy: {default_mode: allow_all}\nconnectors:\n"+stage.Connector())
		g.Connect(g.Token().Secret, Modern).Call(stage.Tool("echo"), `{"tag": "hello"}`).Is("ok").Says("hello")
	}
}

func TestOperatorsShortcuts(t *testing.T) {
	t.Parallel()
	s := NewScene(t)
	variable := Variable(t, "BOT_KEY", "declared-secret")
	Equal(t, "the variable", os.Getenv(variable), "declared-secret")
	s.Reload(NotesManifest(s.Notes, "    auth: {type: bearer}", "    accounts: [{label: bot, secret_env: "+variable+"}]"))
	Contains(t, s.Show("notes")+s.Sync("notes")+s.AcceptChanges("notes"), "get_note")
	Equal(t, "the account", s.Client.Call(GetNote, `{}`).Is("ok").Account.Label, "bot")
	Equal(t, "the label", s.Credential("notes", "stored-secret", "owner", "me").Label, "personal")
	Contains(t, s.TryReload("connectors: 7"), "gatehouse.yaml")

	token := s.Token("audience", "api")
	Equal(t, "the status", s.REST(token.Secret, "GET /v1/tokens", "").Status, 200)
	s.Revoke(token.ID)
	Equal(t, "the status", s.REST(token.Secret, "GET /v1/tokens", "").Status, 401)

	s.AddPerson("ann@example.com")
	s.Accept("ann@example.com", s.Reset("ann@example.com"))
	s.SetDisabled("ann@example.com", true)
	Contains(t, s.API("GET /v1/users", ""), `"status":"disabled"`)
}
