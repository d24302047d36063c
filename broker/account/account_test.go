package account_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gatehouse/broker/account"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

func TestSelectNeverGuesses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all []*account.Account
		for i := range rapid.IntRange(0, 6).Draw(t, "accounts") {
			a := &account.Account{
				ID: fmt.Sprint("conn_", i), OwnerType: account.Project, Default: rapid.Bool().Draw(t, "default"),
				Label:    rapid.SampledFrom([]string{"work", "home", "ops"}).Draw(t, "label"),
				Owner:    rapid.SampledFrom([]string{"", "ana", "bo"}).Draw(t, "owner"),
				Lapsed:   rapid.SampledFrom([]string{"", "expired"}).Draw(t, "lapsed"),
				Audience: rapid.SampledFrom([]policy.People{nil, {"group:ops"}, {"agent:nightly"}}).Draw(t, "audience"),
			}
			if a.Owner != "" {
				a.OwnerType = account.Member
			}
			all = append(all, a)
		}
		caller := rapid.SampledFrom([]*policy.Caller{
			{User: "ana", Email: "ana@example.com", Owner: true}, {User: "bo", Email: "bo@example.com", Groups: []string{"ops"}},
			{Agent: "nightly"}, {User: "ana", Email: "ana@example.com", Agent: "nightly"},
		}).Draw(t, "caller")
		selector := rapid.SampledFrom([]string{"", "me", "project", "work", "HOME", "conn_0", "nobody"}).Draw(t, "selector")

		var want, defaults []*account.Account
		for _, a := range all {
			reachable := a.Owner != "" && a.Owner == caller.User ||
				a.Owner == "" &&
					(a.Audience == nil || a.Audience[0] == "group:ops" && caller.User == "bo" || a.Audience[0] == "agent:nightly" && caller.User == "")
			selected := selector == "" || selector == "me" && a.Owner != "" || selector == "project" && a.Owner == "" || selector == a.ID ||
				strings.ToLower(selector) == a.Label
			if reachable && selected {
				want = append(want, a)
				if a.Default {
					defaults = append(defaults, a)
				}
			}
		}
		var expected *account.Account
		if len(want) == 1 {
			expected = want[0]
		} else if len(defaults) == 1 {
			expected = defaults[0]
		}
		reachable := slices.DeleteFunc(slices.Clone(all), func(a *account.Account) bool { return !a.ReachableBy(caller) })
		if chosen, candidates := account.Select(reachable, selector); chosen != expected || !slices.Equal(candidates, want) {
			t.Fatalf("chose %+v of %v, want %+v of %v", chosen, candidates, expected, want)
		}
	})
}

func TestASecretGoesWhereAuthSays(t *testing.T) {
	for _, c := range []struct {
		auth         *manifest.Auth
		secret, want string
	}{
		{nil, "\ufeffBearer abc\r\n", "map[Authorization:[Bearer abc]] a=1"},
		{&manifest.Auth{Type: "bearer", Prefix: new("Token")}, "abc", "map[Authorization:[Token abc]] a=1"},
		{&manifest.Auth{Type: "basic"}, "ana:p w", "map[Authorization:[Basic YW5hOnAgdw==]] a=1"},
		{&manifest.Auth{Type: "api_key"}, "abc", "map[X-Api-Key:[abc]] a=1"},
		{&manifest.Auth{Type: "api_key", In: "query", Name: "key"}, "a&b", "map[] a=1&key=a%26b"},
		{&manifest.Auth{Type: "custom", In: "cookie", Name: "sid"}, "abc", "map[Cookie:[sid=abc]] a=1"},
	} {
		connector := &manifest.Connector{Auth: c.auth}
		secret, err := account.ParseSecret(connector, "", c.secret)
		if err != nil {
			t.Fatal(err)
		}
		credential, _ := secret.Credential(connector)
		req := &http.Request{Header: http.Header{}, URL: &url.URL{RawQuery: "a=1"}}
		credential.Attach(req)
		if got := fmt.Sprint(req.Header, " ", req.URL.RawQuery); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestAnUnusableSecretIsRefusedUnquoted(t *testing.T) {
	for secret, auth := range map[string]*manifest.Auth{
		" \n": nil, "hunter2\nX-Other: 1": nil, "\xff\xfeh\x00": nil, "hunter2": {Type: "basic"}, "hunter2;a=b": {Type: "custom", In: "cookie", Name: "sid"},
	} {
		_, err := account.ParseSecret(
			&manifest.Connector{Auth: auth},
			"",
			secret,
		)
		if err == nil ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", secret, err)
		}
	}
}
