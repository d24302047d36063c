package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"gatehouse/auth/oauthserver"
	"gatehouse/internal/datadir"
	"gatehouse/internal/rawjson"
)

// A login is what `gatehouse login` keeps in the user's config folder.
type login struct {
	Server  string    `json:"server"`
	Access  string    `json:"access_token"`
	Refresh string    `json:"refresh_token"`
	Expires time.Time `json:"expires"`
}

func newLogin(server string, t *oauth2.Token) *login {
	return &login{Server: server, Access: t.AccessToken, Refresh: t.RefreshToken, Expires: t.Expiry}
}

func loginPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "gatehouse", "login.json"), err
}

// readLogin returns nil if there is none.
func readLogin() (*login, error) {
	path, noFolder := loginPath()
	if noFolder != nil {
		return nil, nil //nolint:nilerr // a user with no config folder has no login
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var saved login
	if json.Unmarshal(text, &saved) != nil || saved.Server == "" {
		return nil, fmt.Errorf("%s is damaged; remove it, or run `gatehouse login` again", path)
	}
	return &saved, nil
}

func (l *login) save() error {
	path, err := loginPath()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = datadir.ReplaceFile(path, rawjson.Marshal(l))
	}
	if err != nil {
		return fmt.Errorf("saving the login: %w", err)
	}
	return nil
}

func forgetLogin() error {
	path, err := loginPath()
	if err != nil {
		return err
	}
	return os.Remove(path)
}

// accessToken refreshes the login if it must, and saves it before it is used.
func (l *login) accessToken(ctx context.Context) (string, error) {
	held := &oauth2.Token{AccessToken: l.Access, RefreshToken: l.Refresh, Expiry: l.Expires}
	if held.Valid() {
		return l.Access, nil
	}
	token, err := oauthClient(l.Server).TokenSource(oauthContext(ctx), held).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.ErrorCode == "invalid_grant" {
		return "", fmt.Errorf("your login has ended (%s); run `gatehouse login %s`", refusal.ErrorDescription, l.Server)
	}
	if err != nil {
		return "", fmt.Errorf("your login at %s could not be renewed (%w); try again", l.Server, err)
	}
	return token.AccessToken, newLogin(l.Server, token).save()
}

func (l *login) revoke(ctx context.Context) error {
	form := url.Values{"client_id": {oauthserver.CommandLineClient}, "token": {l.Refresh}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.Server+oauthserver.RevokePath, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	reply, err := loginClient().Do(req)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("HTTP %d", reply.StatusCode)
	}
	return nil
}

func oauthClient(server string) *oauth2.Config {
	return &oauth2.Config{
		ClientID: oauthserver.CommandLineClient,
		Endpoint: oauth2.Endpoint{TokenURL: server + oauthserver.TokenPath, AuthStyle: oauth2.AuthStyleInParams},
	}
}

// loginClient uses no proxy and follows no redirect, so secrets go to the server only.
func loginClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func oauthContext(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, loginClient())
}
