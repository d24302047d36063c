package health

import (
	"context"
	"net/http"

	"gatehouse/tools"
)

// A renewalError is a credential source's failure to get a token.
type renewalError struct{ error }

func (e renewalError) Unwrap() error { return e.error }

// Renewing returns a source whose failures count against its account, and not against the connector.
func Renewing(source tools.CredentialSource) tools.CredentialSource { return renewing{source} }

type renewing struct{ source tools.CredentialSource }

func (r renewing) Credential(ctx context.Context) (*tools.Credential, error) {
	credential, err := r.source.Credential(ctx)
	if err != nil {
		return nil, renewalError{err}
	}
	return credential, nil
}

func (r renewing) Rejected(ctx context.Context, used *tools.Credential, resp *http.Response) error {
	if err := r.source.Rejected(ctx, used, resp); err != nil {
		return renewalError{err}
	}
	return nil
}

// A TokenHolder is a source of credentials that gets tokens which are not stored with the account.
type TokenHolder interface {
	// Held returns the token that the source has now, or nil.
	Held() *tools.Credential
}

// Held implements TokenHolder, so that wrapping a source does not hide its token from what masks it.
func (r renewing) Held() *tools.Credential {
	holder, ok := r.source.(TokenHolder)
	if !ok {
		return nil
	}
	return holder.Held()
}
