package harness

import (
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"gatehouse/server/gateway/gatewaytest"
)

// An Authenticator is one of Chromium's virtual security keys, which verifies its user.
type Authenticator struct {
	browser *Browser
	id      webauthn.AuthenticatorID
}

// AddAuthenticator plugs an empty authenticator into the tab. It answers every prompt at once.
func (b *Browser) AddAuthenticator() *Authenticator {
	b.t.Helper()
	_, err := chromedp.Call(b.Context, webauthn.Enable, webauthn.EnableParams{})
	gatewaytest.Check(b.t, err)
	added, err := chromedp.Call(b.Context, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{
		Options: &webauthn.VirtualAuthenticatorOptions{
			Protocol:                    webauthn.AuthenticatorProtocolCtap2,
			Transport:                   webauthn.AuthenticatorTransportUsb,
			HasResidentKey:              true,
			HasUserVerification:         true,
			IsUserVerified:              true,
			AutomaticPresenceSimulation: true,
		},
	})
	gatewaytest.Check(b.t, err)
	return &Authenticator{browser: b, id: added.AuthenticatorID}
}

// SetTouched says whether the authenticator answers prompts from now on.
func (a *Authenticator) SetTouched(touched bool) {
	a.browser.t.Helper()
	params := webauthn.SetAutomaticPresenceSimulationParams{AuthenticatorID: a.id, Enabled: touched}
	_, err := chromedp.Call(a.browser.Context, webauthn.SetAutomaticPresenceSimulation, params)
	gatewaytest.Check(a.browser.t, err)
}

// SetVerified says whether the authenticator recognises its user from now on.
func (a *Authenticator) SetVerified(verified bool) {
	a.browser.t.Helper()
	params := webauthn.SetUserVerifiedParams{AuthenticatorID: a.id, IsUserVerified: verified}
	_, err := chromedp.Call(a.browser.Context, webauthn.SetUserVerified, params)
	gatewaytest.Check(a.browser.t, err)
}
