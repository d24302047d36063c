package idp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/oauth2"
)

// A RefusedError is a provider's answer about a person, worded for them. Any
// other error says nothing of the person: the provider is down, or set up wrongly.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

func refusedf(format string, args ...any) error { return RefusedError(fmt.Sprintf(format, args...)) }

// tokenError passes on the token endpoint's own words (RFC 6749, section 5.2), less the client secret and
// the code or token that was sent. It returns a [RefusedError] only for an answer that is about the person.
func (p *Provider) tokenError(err error, sent string) error {
	reply, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("asking %s for a token: %w", p.host, err)
	}
	description := reply.ErrorDescription
	for _, secret := range []string{sent, p.config.ClientSecret} {
		if secret != "" {
			description = strings.ReplaceAll(description, secret, "[hidden]")
		}
	}
	said := p.quote(cmp.Or(reply.ErrorCode, reply.Response.Status), description)
	aboutPerson := slices.Contains([]string{"invalid_grant", "interaction_required", "access_denied"}, reply.ErrorCode)
	if aboutPerson && reply.Response.StatusCode < http.StatusInternalServerError {
		return RefusedError(said)
	}
	return errors.New(said)
}

// quote puts an error from the provider into a sentence of bounded length.
func (p *Provider) quote(code, description string) string {
	if description == "" {
		return fmt.Sprintf("%s answered %.100s", p.host, code)
	}
	return fmt.Sprintf("%s answered “%.400s” (%.100s)", p.host, description, code)
}
