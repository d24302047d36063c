package main

import (
	"context"
	"errors"
	"net/http"
	"os"

	"gatehouse/broker/account"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
	"gatehouse/internal/store/sqlite"
	"gatehouse/tools"
	"gatehouse/tools/oauth"
)

// maxSignIns is how often the person follows a connect link before giving up.
// Gatehouse itself never starts a sign-in.
const maxSignIns = 3

// A visitor is the connect page and the person at it, around the real OAuth client.
// Until it has signed in, it is also the credential source.
type visitor struct {
	flows     *oauth.Flows
	site      *oauth.ResourceServer
	given     rawjson.Object
	challenge oauth.Challenge
	keep      oauth.UpdateFunc
}

func (*visitor) Credential(context.Context) (*tools.Credential, error) { return nil, nil }

func (v *visitor) Rejected(_ context.Context, _ *tools.Credential, resp *http.Response) error {
	v.challenge = oauth.ChallengeOf(resp)
	return tools.ErrUnauthorized
}

// withSignIns runs use, and signs in and runs it again each time that it is turned away.
func withSignIns(ctx context.Context, c *client, name string, given rawjson.Object, use func() error) error {
	dir, err := os.MkdirTemp("", "driver")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := sqlite.Open(ctx, dir)
	if err != nil {
		return err
	}
	defer db.Close()
	v := &visitor{flows: oauth.NewFlows(db, seal.NewRandom()), given: given}
	connector := c.target.Connector
	v.site = &oauth.ResourceServer{
		Name: name, URL: connector.URL, HTTP: c.target.Client, RedirectURL: "http://127.0.0.1:1/callback",
		Challenge: func(context.Context) (oauth.Challenge, error) { return v.challenge, nil },
		NewCredential: func(token string) (*tools.Credential, error) {
			return account.Secret{Value: token}.Credential(connector)
		},
	}
	switch name {
	case "auth/basic-cimd": // only here: another scenario would go and fetch it
		v.site.Settings.ClientMetadataURL = "https://conformance-test.local/client-metadata.json"
	case "auth/pre-registration":
		v.site.Settings.ClientID = given.Text("client_id")
		v.site.Settings.ClientSecretEnv = "SUITE_CLIENT_SECRET"
		if err := os.Setenv("SUITE_CLIENT_SECRET", given.Text("client_secret")); err != nil {
			return err
		}
	}
	c.target.Credential = v
	for signIns := 0; ; signIns++ {
		if err := use(); !errors.Is(err, tools.ErrUnauthorized) || signIns == maxSignIns {
			return err
		}
		next := *c.target
		next.Key += "+"
		if next.Credential, err = v.connect(ctx); err != nil {
			return err
		}
		c.target = &next
	}
}

func (v *visitor) connect(ctx context.Context) (*oauth.Source, error) {
	if v.site.Name == "auth/client-credentials-basic" {
		return v.flows.ClientSource(v.site, v.given.Text("client_id"), v.given.Text("client_secret"))
	}
	start := oauth.BeginOptions{Browser: "driver"}
	if v.keep != nil {
		if err := v.keep(ctx, func(l *oauth.Login) error { start.Previous = new(*l); return nil }); err != nil {
			return nil, err
		}
	}
	link, err := v.flows.Begin(ctx, v.site, start)
	if err != nil {
		return nil, err
	}
	resp, err := v.site.HTTP.Get(link) // the suite's servers consent at once
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	back, err := resp.Location()
	if err != nil {
		return nil, err
	}
	attempt, err := v.flows.Resume(ctx, v.site, start.Browser, back.Query())
	if err != nil {
		return nil, err
	}
	login, err := v.flows.Finish(ctx, v.site, attempt, back.Query())
	if err != nil {
		return nil, err
	}
	v.keep = oauth.InMemory(*login)
	return v.flows.Source(v.site, login, v.keep)
}
