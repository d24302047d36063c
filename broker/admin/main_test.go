package admin_test

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

const notesPage = "/projects/default/connectors/notes"

// A loginScene is a gateway with a member, Ana, in front of notes that an issuer protects.
type loginScene struct {
	*gatewaytest.Scene
	issuer *gatewaytest.Issuer
	ana    *gatewaytest.Person
	link   string
	// shown collects what pages and results have said.
	shown []string
}

// newLoginScene fills in $ISSUER in the lines with the issuer's URL, and $SECRET_ENV with a variable that holds its client's secret.
func newLoginScene(t *testing.T, lines ...string) *loginScene {
	t.Helper()
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	s := &loginScene{issuer: gatewaytest.NewIssuer(t).Protect(notes)}
	secret := gatewaytest.Variable(t, "APP_SECRET", gatewaytest.IssuerSecret)
	fill := strings.NewReplacer("$ISSUER", s.issuer.URL, "$SECRET_ENV", secret)
	g := gatewaytest.New(t, fill.Replace(gatewaytest.NotesManifest(notes, lines...)))
	g.LogLevel = zerolog.DebugLevel
	s.Scene = gatewaytest.Enter(g.Start(), notes)
	s.link = g.URL + "/connect/default/notes"
	s.ana = g.AddPerson("ana@example.com")
	return s
}

func (s *loginScene) read() gatewaytest.Result {
	result := s.Client.Call(gatewaytest.GetNote, `{}`)
	s.shown = append(s.shown, result.JSON)
	return result
}

func lastOf[V any](all []V) V { return all[len(all)-1] }
