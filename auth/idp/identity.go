package idp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// An Identity is what a provider says of a person.
type Identity struct {
	// Subject is the provider's lasting id for the person.
	Subject string
	// Email is one that the provider vouches for.
	Email  string
	Groups []string
	// GroupsUnknown is set where there was no ID token and userinfo has no groups
	// claim. The provider may put groups only in ID tokens.
	GroupsUnknown bool
}

// claims is an ID token's payload or a userinfo reply.
type claims map[string]any

func (c claims) text(name string) string {
	text, _ := c[name].(string)
	return text
}

// isTrue reads a boolean, which some providers send as a string.
func (c claims) isTrue(name string) bool {
	return c[name] == true || strings.EqualFold(c.text(name), "true") || c.text(name) == "1"
}

// verifyIDToken returns the claims of the ID token in a reply. It returns nil if there is none,
// as there need not be after a refresh (OpenID Connect Core, section 12.2).
func (p *Provider) verifyIDToken(ctx context.Context, d *discovery, token *oauth2.Token) (claims, error) {
	raw, _ := token.Extra("id_token").(string)
	if raw == "" {
		return nil, nil
	}
	var idToken claims
	verified, err := d.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, raw)
	if err == nil {
		err = verified.Claims(&idToken)
	}
	if err != nil {
		return nil, fmt.Errorf("checking the ID token from %s: %.300w", p.host, err)
	}
	return idToken, nil
}

// identify returns what the provider says of a subject. idToken is nil if the reply had none.
func (p *Provider) identify(ctx context.Context, d *discovery, token *oauth2.Token, subject string, idToken claims) (Identity, error) {
	sources, err := p.gatherClaims(ctx, d, token, idToken)
	if err != nil {
		return Identity{}, err
	}
	// Claims about another subject must not be used (OpenID Connect Core, sections 5.3.2 and 12.2).
	aboutAnother := func(c claims) bool { return c.text("sub") != subject }
	if len(sources) == 0 || slices.ContainsFunc(sources, aboutAnother) {
		return Identity{}, fmt.Errorf("%s answered about nobody, or about another person", p.host)
	}
	identity := Identity{Subject: subject}
	hasGroups := false
	for _, c := range sources {
		// An email counts only if the same source says that it is verified.
		if identity.Email == "" && p.vouchesForEmail(c) {
			identity.Email = c.text("email")
		}
		if !hasGroups {
			identity.Groups, hasGroups = p.groups(c)
		}
	}
	identity.GroupsUnknown = idToken == nil && !hasGroups
	switch {
	case identity.Email == "":
		return Identity{}, refusedf("%s does not vouch for your email address. Verify it there, or ask its admin to send "+
			"the claim email_verified (from Entra, xms_edov; from Google, use a Workspace or Gmail account)", p.host)
	case !hasGroups && p.withholdsGroups(idToken):
		// Going on with no groups would lift every block that names one of theirs.
		return Identity{}, refusedf("%s left out your groups because you are in too many. "+
			"Ask its admin to send only the groups that are assigned to this application", p.host)
	}
	return identity, nil
}

// gatherClaims returns the ID token's claims, if there is one, and then the userinfo endpoint's, if the token lacks
// the groups or a verified email. Okta leaves most claims out of the token, as OpenID Connect Core, section 5.4, says to.
func (p *Provider) gatherClaims(ctx context.Context, d *discovery, token *oauth2.Token, idToken claims) ([]claims, error) {
	var sources []claims
	if idToken != nil {
		sources = append(sources, idToken)
	}
	_, hasGroups := p.groups(idToken)
	isComplete := hasGroups && p.vouchesForEmail(idToken)
	if isComplete || d.UserInfoEndpoint() == "" {
		return sources, nil
	}
	var userInfo claims
	reply, err := d.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err == nil {
		err = reply.Claims(&userInfo)
	}
	if err != nil {
		cause := strings.ReplaceAll(err.Error(), token.AccessToken, "[hidden]")
		return nil, fmt.Errorf("asking %s for user info: %.300s", p.host, cause)
	}
	return append(sources, userInfo), nil
}

// vouchesForEmail reports whether the provider stands behind the email in c.
func (p *Provider) vouchesForEmail(c claims) bool {
	email := strings.ToLower(c.text("email"))
	switch {
	case email == "":
		return false
	case p.config.Issuer == googleIssuer:
		// Anyone can open a Google account on a work address, and keep it on leaving.
		// The claim hd shows that the company itself manages the account.
		return c.isTrue("email_verified") && (c.text("hd") != "" || strings.HasSuffix(email, "@gmail.com"))
	case c["email_verified"] == nil:
		// Entra sends this claim instead, which says that the owner of the email's domain is verified.
		return c.isTrue("xms_edov")
	}
	return c.isTrue("email_verified")
}

// groups reads the groups claim, and reports whether c has it. The configured name is tried as it
// is, and then as a dotted path such as realm_access.roles. Keycloak's leading slash is dropped.
func (p *Provider) groups(c claims) (groups []string, found bool) {
	value := c[p.config.GroupsClaim]
	if value == nil {
		value = map[string]any(c)
		for name := range strings.SplitSeq(p.config.GroupsClaim, ".") {
			object, _ := value.(map[string]any)
			value = object[name]
		}
	}
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, entry := range list {
		if name, ok := entry.(string); ok {
			groups = append(groups, strings.TrimPrefix(name, "/"))
		}
	}
	slices.Sort(groups)
	return groups, value != nil
}

// withholdsGroups recognises what Entra sends in place of more than 200 groups: a pointer
// to a distributed claim (OpenID Connect Core, section 5.6.2), or the claim hasgroups.
func (p *Provider) withholdsGroups(c claims) bool {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	return elsewhere[p.config.GroupsClaim] != nil || (p.config.GroupsClaim == DefaultGroupsClaim && c.isTrue("hasgroups"))
}
