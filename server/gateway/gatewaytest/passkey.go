package gatewaytest

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-webauthn/webauthn/protocol/webauthncbor"

	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway"
)

// OnLocalhost is a change to a gateway's settings, which gives it a public URL that allows passkeys.
func OnLocalhost(s *gateway.Settings) {
	s.PublicURL = strings.Replace(cmp.Or(s.PublicURL, "http://"+s.Listen), "127.0.0.1", "localhost", 1)
}

// A Passkey is an authenticator with one key, and the script that a page runs for it. Its fields make it misbehave.
type Passkey struct {
	// Unverified has it sign without verifying its user.
	Unverified bool
	// Origin, unless it is "", is where it claims that the page was.
	Origin string
	// Count is its signature counter, which rises with each signature unless it is zero.
	Count uint32
	// Syncable is its backup eligibility flag.
	Syncable bool

	id  []byte
	key ed25519.PrivateKey
}

// NewPasskey returns a passkey that no gateway knows yet.
func NewPasskey() *Passkey {
	_, key, _ := ed25519.GenerateKey(nil) // The system's random source does not fail.
	return &Passkey{id: []byte(rand.Text()), key: key}
}

// PasskeyLink returns the link for a person's first passkey, as `users passkey` does.
func (g *Site) PasskeyLink(email string) string {
	g.t.Helper()
	return Decode[link](g.t, g.API("POST /v1/users/"+url.PathEscape(email)+"/passkey-link", "")).URL
}

// Enrol gives a person their first passkey.
func (g *Site) Enrol(p *Person) *Passkey {
	g.t.Helper()
	k := NewPasskey()
	page := p.Open(g.PasskeyLink(p.email))
	Contains(g.t, page.Submit(k.Create(page, "do", "add")...).Text, "The passkey is added")
	return k
}

// Create returns the fields of a form, as for [Page.Form], with this passkey as the new one that the form asks for.
func (k *Passkey) Create(page *Page, fields ...string) []string {
	t := page.person.t
	t.Helper()
	prompt := askForPrompt(page, fields)
	// The labels are those of an Ed25519 key in COSE (RFC 9053, section 7.2).
	publicKey, err := webauthncbor.Marshal(map[int]any{1: 1, 3: -8, -1: 6, -2: []byte(k.key.Public().(ed25519.PublicKey))})
	Check(t, err)
	const hasCredential = 0x40
	unknownModel := make([]byte, 16)
	data := slices.Concat(k.data(prompt.Create.Party.ID, hasCredential), unknownModel, []byte{0, byte(len(k.id))}, k.id, publicKey)
	attestation, err := webauthncbor.Marshal(map[string]any{"fmt": "none", "attStmt": map[string]any{}, "authData": data})
	Check(t, err)
	clientData := k.clientData("webauthn.create", prompt.Create.Challenge, prompt.Origin)
	answer := k.answer(map[string][]byte{"clientDataJSON": clientData, "attestationObject": attestation})
	return append(slices.Clone(fields), "passkey_created", answer)
}

// Sign returns the fields of a form with this passkey's signature, which is the last of them.
func (k *Passkey) Sign(page *Page, fields ...string) []string {
	page.person.t.Helper()
	prompt := askForPrompt(page, fields)
	data := k.data(prompt.Get.Host, 0)
	clientData := k.clientData("webauthn.get", prompt.Get.Challenge, prompt.Origin)
	hash := sha256.Sum256(clientData)
	signature := ed25519.Sign(k.key, slices.Concat(data, hash[:]))
	answer := k.answer(map[string][]byte{"clientDataJSON": clientData, "authenticatorData": data, "signature": signature})
	return append(slices.Clone(fields), "passkey_answer", answer)
}

// Submit signs a form and sends it.
func (k *Passkey) Submit(page *Page, fields ...string) *Page {
	page.person.t.Helper()
	return page.Submit(k.Sign(page, fields...)...)
}

type passkeyPrompt struct {
	Origin string `json:"origin"`
	Create struct {
		Challenge string `json:"challenge"`
		Party     struct {
			ID string `json:"id"`
		} `json:"rp"`
	} `json:"create"`
	Get struct {
		Challenge string `json:"challenge"`
		Host      string `json:"rpId"`
	} `json:"get"`
}

func askForPrompt(page *Page, fields []string) passkeyPrompt {
	t := page.person.t
	t.Helper()
	reply := page.Submit(append(slices.Clone(fields), "prompt", "on", "once", "")...)
	if reply.Status != http.StatusOK {
		t.Fatalf("%s gave no prompt for a passkey: %d %s", page.url, reply.Status, reply.Text)
	}
	return Decode[passkeyPrompt](t, reply.Body)
}

// data returns the start of the authenticator data (WebAuthn Level 3, section 6.1).
func (k *Passkey) data(host string, flags byte) []byte {
	const present, verified, syncable = 0x01, 0x04, 0x08
	flags |= present
	if !k.Unverified {
		flags |= verified
	}
	if k.Syncable {
		flags |= syncable
	}
	if k.Count > 0 {
		k.Count++
	}
	hash := sha256.Sum256([]byte(host))
	return binary.BigEndian.AppendUint32(append(hash[:], flags), k.Count)
}

func (k *Passkey) clientData(kind, challenge, origin string) []byte {
	return rawjson.Marshal(map[string]string{"type": kind, "challenge": challenge, "origin": cmp.Or(k.Origin, origin)})
}

func (k *Passkey) answer(response map[string][]byte) string {
	encode := base64.RawURLEncoding.EncodeToString
	encoded := map[string]string{}
	for name, value := range response {
		encoded[name] = encode(value)
	}
	return string(rawjson.Marshal(map[string]any{"id": encode(k.id), "rawId": encode(k.id), "type": "public-key", "response": encoded}))
}
