package pipedream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"gatehouse/tools"
	"gatehouse/tools/hosted"
)

// A client is the project's OAuth client. All of a connector's accounts share its token.
type client struct {
	id, secret string
	held       atomic.Pointer[heldToken]
	fetching   singleflight.Group
}

type heldToken struct {
	oauth2.Token
	credential *tools.Credential
}

// tokens is a tools.CredentialSource that gets a client's tokens through one target.
type tokens struct {
	*client
	target *tools.Target
	base   *url.URL
}

// Credential returns the client's token. If there is none that is valid, all who ask share one fetch.
func (t tokens) Credential(ctx context.Context) (*tools.Credential, error) {
	held := t.held.Load()
	if held != nil && held.Valid() {
		return held.credential, nil
	}
	done := t.fetching.DoChan("", func() (any, error) { return t.fetch(context.WithoutCancel(ctx)) })
	select {
	case fetched := <-done:
		return fetched.Val.(*tools.Credential), fetched.Err
	case <-ctx.Done():
		return nil, tools.Fail(tools.Refused, "Pipedream had not given a token yet: %w", context.Cause(ctx))
	}
}

// Rejected forgets the token, unless it has been replaced already.
func (t tokens) Rejected(_ context.Context, used *tools.Credential, _ *http.Response) error {
	held := t.held.Load()
	if held != nil && held.credential == used {
		t.held.CompareAndSwap(held, nil)
	}
	return nil
}

// fetch gets a token with the client credentials grant (RFC 6749, section 4.4). It posts JSON, as Pipedream documents it,
// where x/oauth2 would post a form.
func (t tokens) fetch(ctx context.Context) (*tools.Credential, error) {
	blanking := tools.FixedCredential{Value: tools.NewCredential("", "", "", t.secret)}
	grant := map[string]string{"grant_type": "client_credentials", "client_id": t.id, "client_secret": t.secret}
	var held heldToken
	err := hosted.NewAPI(t.target, t.base, blanking, nil).Ask(ctx, http.MethodPost, "/v1/oauth/token", grant, &held.Token)
	err = refusedKeys(err, http.StatusBadRequest)
	switch {
	case errors.Is(err, tools.ErrUnauthorized):
		return nil, err
	case err != nil: // Whatever became of this request, the call that needs the token has not left.
		return nil, tools.Fail(tools.Refused, "Pipedream gave no token: %s", err.Error())
	case held.AccessToken == "":
		return nil, tools.Fail(tools.Refused, "Pipedream gave no token")
	}
	if held.ExpiresIn > 0 {
		held.Expiry = time.Now().Add(time.Duration(held.ExpiresIn) * time.Second)
	}
	held.credential = tools.NewCredential("header", "Authorization", "Bearer "+held.AccessToken, held.AccessToken, t.secret)
	t.held.Store(&held)
	return held.credential, nil
}

// refusedKeys takes an answer with this status for a refusal of the project's keys.
func refusedKeys(err error, status int) error {
	if refusal, ok := errors.AsType[*hosted.StatusError](err); ok && refusal.Status == status {
		return fmt.Errorf("%w (%s)", tools.ErrUnauthorized, refusal.Summary)
	}
	return err
}
