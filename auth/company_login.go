package auth

import (
	"time"

	"gatehouse/auth/idp"
	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/seal"
)

// verifiedFor is how long a person keeps their access after the identity provider last vouched for them.
const verifiedFor = time.Hour

// A companyLogin ties a user to their account at the identity provider. The issuer and the subject
// name that account, since an email can change or pass to someone else (OpenID Connect Core, section 5.7).
type companyLogin struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
	// Salt is part of the user's sessionSalt, so changing it ends their sessions.
	Salt string `json:"salt"`
	// NeedsCleanup is set until what was made with their earlier password has been ended. No sign-in finishes before that.
	NeedsCleanup bool `json:"leftovers,omitzero"`
	// SealedRefresh is the provider's refresh token, sealed, or nil.
	SealedRefresh []byte    `json:"refresh,omitzero"`
	SignedIn      time.Time `json:"signed_in"`
	// VerifiedUntil is when they lose access, unless the provider has vouched for them again.
	VerifiedUntil time.Time `json:"until,omitzero"`
	// RecheckAt is when to ask the provider again.
	RecheckAt time.Time `json:"due,omitzero"`
}

// end takes away the person's access until they sign in again, and ends their sessions.
func (l *companyLogin) end() {
	l.SealedRefresh = nil
	l.VerifiedUntil = time.Time{}
	l.Salt = secrets.NewID()
}

// signsInAt reports whether u signs in at the provider with that issuer. An empty issuer means that there is no provider.
func (u *user) signsInAt(issuer string) bool {
	return issuer != "" && u.Company != nil && u.Company.Issuer == issuer
}

// canBeRecheckedAt reports whether that provider can be asked about u while they are away.
func (u *user) canBeRecheckedAt(issuer string) bool {
	return u.signsInAt(issuer) && u.Company.SealedRefresh != nil
}

// A verification is the identity provider's answer when it vouches for a person.
type verification struct {
	idp.Identity
	// refreshToken is empty if the provider gave none.
	refreshToken string
	// asked is when the provider was asked. The answer's age is counted from then.
	asked time.Time
}

// A companyProvider is the identity provider, with what it takes to keep its answers in a user.
type companyProvider struct {
	// Provider is nil if the server has none.
	*idp.Provider
	key          *seal.Key
	recheckEvery time.Duration
}

// issuer returns the provider's issuer, or "" if there is no provider.
func (p *companyProvider) issuer() string {
	if p.Provider == nil {
		return ""
	}
	return p.Issuer()
}

func (p *companyProvider) newLogin(subject string) *companyLogin {
	return &companyLogin{Issuer: p.Issuer(), Subject: subject, Salt: secrets.NewID()}
}

// noteVerified notes in u that the provider has vouched for them.
func (p *companyProvider) noteVerified(u *user, v verification) {
	u.Groups = v.Groups
	u.Company.VerifiedUntil = v.asked.Add(verifiedFor)
	u.Company.RecheckAt = v.asked.Add(p.recheckEvery)
	p.keepRefreshToken(u, v.refreshToken)
}

// keepRefreshToken seals a refresh token into u. An empty one leaves the old token
// in place, because Google gives a refresh token only at the first sign-in.
func (p *companyProvider) keepRefreshToken(u *user, refreshToken string) {
	if refreshToken != "" {
		u.Company.SealedRefresh = p.key.Seal([]byte(refreshToken), refreshSealPurpose(u))
	}
}

func (p *companyProvider) openRefreshToken(u *user) (string, error) {
	refreshToken, err := p.key.Open(u.Company.SealedRefresh, refreshSealPurpose(u))
	return string(refreshToken), err
}

// refreshSealPurpose ties a sealed token to its user, so that it cannot be opened from another's record.
func refreshSealPurpose(u *user) string { return "auth.link " + u.ID }
