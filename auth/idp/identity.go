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

// yes reads a boolean, which some providers send as a string.
func (c claims) yes(name string) bool {
	return c[name] == true || strings.EqualFold(c.text(name), "true") || c.text(name) == "1"
}

// idClaims verifies the ID token in a reply. It returns nil if there is none, as
// there need not be after a refresh.
func (p *Provider) idClaims(ctx context.Context, d *discovery, token *oauth2.Token) (c claims, err error) {
	raw, _ := token.Extra("id_token").(string)
	if raw == "" {
		return nil, nil
	}
	verified, err := d.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, raw)
	if err == nil {
		err = verified.Claims(&c)
	}
	if err != nil {
		return nil, fmt.Errorf("checking the ID token from %s: %.300w", p.host, err)
	}
	return c, nil
}

// identify reads the ID token's claims, and asks the userinfo endpoint for what
// they lack: Okta, like the specification, leaves most out of the token.
func (p *Provider) identify(ctx context.Context, d *discovery, token *oauth2.Token, subject string, signed claims) (Identity, error) {
	var sources []claims
	if signed != nil {
		sources = append(sources, signed)
	}
	if _, grouped := p.groups(signed); (!grouped || !p.vouches(signed)) && d.UserInfoEndpoint() != "" {
		var asked claims
		info, err := d.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err == nil {
			err = info.Claims(&asked)
		}
		if err != nil {
			return Identity{}, fmt.Errorf(
				"asking %s for user info: %.300s",
				p.host,
				strings.ReplaceAll(err.Error(), token.AccessToken, "[hidden]"),
			)
		}
		sources = append(sources, asked)
	}
	if len(sources) == 0 || slices.ContainsFunc(sources, func(c claims) bool { return c.text("sub") != subject }) {
		return Identity{}, fmt.Errorf("%s answered about nobody, or about another person", p.host)
	}
	id := Identity{Subject: subject}
	grouped := false
	for _, c := range sources {
		// An email and the word for it must come together.
		if id.Email == "" && p.vouches(c) {
			id.Email = c.text("email")
		}
		if !grouped {
			id.Groups, grouped = p.groups(c)
		}
	}
	id.GroupsUnknown = signed == nil && !grouped
	switch {
	case id.Email == "":
		return Identity{}, refused(
			"%s does not vouch for your email address. Verify it there, or ask its admin to send the claim email_verified (from Entra, xms_edov; from Google, use a Workspace or Gmail account)",
			p.host,
		)
	case !grouped && p.withholdsGroups(signed):
		// Going on with none would lift every block that names one of their groups.
		return Identity{}, refused(
			"%s left out your groups because you are in too many. Ask its admin to send only the groups that are assigned to this application",
			p.host,
		)
	}
	return id, nil
}

// vouches reports whether the provider stands behind the email in c.
func (p *Provider) vouches(c claims) bool {
	switch email := strings.ToLower(c.text("email")); {
	case email == "":
		return false
	case p.config.Issuer == google:
		// Anyone can open a Google account on a work address, and keep it on leaving.
		return c.yes("email_verified") && (c.text("hd") != "" || strings.HasSuffix(email, "@gmail.com"))
	case c["email_verified"] == nil:
		return c.yes("xms_edov") // Entra: the owner of the email's domain is verified
	}
	return c.yes("email_verified")
}

// groups reads the groups claim: a name as it stands, or else a dotted path such
// as realm_access.roles. Keycloak's leading slash is dropped.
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

// withholdsGroups recognises what Entra sends in place of more than 200 groups.
func (p *Provider) withholdsGroups(c claims) bool {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	return elsewhere[p.config.GroupsClaim] != nil || p.config.GroupsClaim == DefaultGroupsClaim && c.yes("hasgroups")
}
