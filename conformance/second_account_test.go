package conformance

import (
	"net/http"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
)

// keyOfRead makes a read, and returns the credential with which it arrived.
func keyOfRead(s *scene, args string) string {
	s.client.Call(getNote, args).Is("ok")
	return strings.TrimPrefix(lastOf(s.notes.Calls("get_note")).Header.Get("Authorization"), "Bearer ")
}

func TestASecondAccountTakesNothingFromTheFirst(t *testing.T) {
	t.Parallel()
	for owner, label := range map[string]string{"project": "shared", "me": "personal"} {
		t.Run(owner, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, "    auth: {type: bearer}")
			link := s.URL + "/connect/default/notes"
			form := s.owner.Open(link)
			add := func(secret, label string) *harness.Page {
				return form.Submit("way", "secret", "owner", owner, "secret", secret, "label", label)
			}
			add("the-first-key", "")
			second := add("the-second-key", "")
			equal(t, "the key of a call that names no account", keyOfRead(s, `{}`), "the-first-key")
			harness.Contains(t, second.Text, label+"-2", "stay on the account that they had")
			equal(t, "the second account's key", keyOfRead(s, `{"gatehouse_account": "`+label+`-2"}`), "the-second-key")

			equal(t, "the status for a label that is taken", add("a-third-key", strings.ToUpper(label)).Status, http.StatusConflict)
			api := s.Token("--audience", "api").Secret
			unnamed := s.REST(api, "POST /v1/projects/default/connectors/notes/accounts", `{"owner": "`+owner+`", "secret": "a-third-key"}`)
			equal(t, "the API's status with no label", unnamed.Status, http.StatusConflict)
			equal(t, "the key after both were refused", keyOfRead(s, `{}`), "the-first-key")

			first := s.Credential("notes", "a-rotated-key", "--owner", owner, "--label", label)
			equal(t, "the key after a rotation", keyOfRead(s, `{}`), "a-rotated-key")
			s.owner.Open(link+"?account="+first.ConnectionID).Submit("way", "secret", "secret", "a-reconnected-key")
			equal(t, "the key after reconnecting", keyOfRead(s, `{}`), "a-reconnected-key")

			s.Run("connectors", "accounts", "notes", "--default", label+"-2")
			equal(t, "the key once the second is the default", keyOfRead(s, `{}`), "the-second-key")
		})
	}
}

func TestAnAccountThatMakesCallsAmbiguousIsAnnounced(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    auth: {type: bearer}")
	s.Credential("notes", "the-first-key")
	api := s.Token("--audience", "api").Secret
	added := s.REST(
		api,
		"POST /v1/projects/default/connectors/notes/accounts",
		`{"owner": "project", "label": "b", "secret": "another-key"}`,
	)
	harness.Contains(t, added.Body, "refused until one is made the default")
	mine := s.owner.Open(s.URL+"/connect/default/notes").Submit("way", "secret", "secret", "my-own-key")
	harness.Contains(t, mine.Text, "refused until one is made the default")
}

func TestTwoLoginsBegunAtOnceMakeTwoAccounts(t *testing.T) {
	s := newLoginScene(t)
	begin := func(label string) string {
		return s.owner.Open(s.link).Submit("way", "oauth", "label", label).Authorize()
	}
	callbacks := []string{begin(""), begin(""), begin("work"), begin("Work")}
	s.owner.Look(callbacks[0])
	first := s.read().Is("ok").Account
	harness.Contains(t, s.owner.Look(callbacks[1]).Text, "personal-2")
	s.owner.Look(callbacks[2])
	harness.Contains(t, s.owner.Look(callbacks[3]).Text, `labelled "work" already`)
	equal(t, "the account of a call that names none", s.read().Is("ok").Account, first)
}

func TestASecondHostedAccountLeavesTheFirstAtItsVendor(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *vendor) {
		g := v.gateway(t, hostedManifest).Start()
		owner := g.Owner()
		client := g.Connect(owner.Token(), harness.Modern)
		owner.Login(g.URL + "/connect/default/gmail")
		client.Call(fetchEmails, `{}`).Is("ok")
		first := v.last().account
		owner.Login(g.URL + "/connect/default/gmail")
		client.Call(fetchEmails, `{}`).Is("ok")
		equal(t, "the account at the vendor", v.last().account, first)
	})
}
