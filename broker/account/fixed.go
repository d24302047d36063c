package account

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strings"

	"gatehouse/internal/seal"
	"gatehouse/policy/manifest"
)

// Implicit is the one project account of a connector that needs no credential.
func Implicit(s Scope, address string) *Account {
	return &Account{ID: fixedID(s, ""), Label: "default", OwnerType: Project, Address: address, Fixed: true}
}

// Unstored returns a book with no store, which serves only for declared accounts.
func Unstored(key *seal.Key) *Book { return &Book{key: key} }

// Declared returns the accounts that a connector's manifest entry declares, with
// their secrets read from the deployment. One whose secret is missing has lapsed.
func (b *Book) Declared(m *manifest.Manifest, c *manifest.Connector, address string) []*Account {
	var accounts []*Account
	for _, d := range c.Accounts {
		a := &Account{
			ID: fixedID(Scope{Project: m.Project, Connector: c.Slug}, d.Label), Label: d.Label, OwnerType: Project,
			Audience: d.Audience, Default: d.Default, Address: address, Fixed: true,
		}
		secret, err := declaredSecret(m, c, d)
		if err != nil {
			a.Lapsed = err.Error()
		}
		a.Sealed = b.Seal(a, secret)
		a.Revision = b.revisionOf(secret)
		accounts = append(accounts, a)
	}
	return accounts
}

// Redeclared returns declared accounts for a connector whose address or auth has been
// learned anew. It does not read their secrets again, since a pipe gives one only once.
func (b *Book) Redeclared(c *manifest.Connector, address string, declared []*Account) []*Account {
	accounts := make([]*Account, len(declared))
	for i, before := range declared {
		a := *before
		secret, err := b.Secret(before)
		if err == nil && secret.Value != "" {
			a.Lapsed = ""
			secret, err = parseDeclared(c, c.Accounts[i], secret.Value)
		}
		if err != nil {
			a.Lapsed = err.Error()
		}
		a.Address = address
		a.Sealed, a.Revision, accounts[i] = b.Seal(&a, secret), b.revisionOf(secret), &a
	}
	return accounts
}

// Outdated reports whether a secret file has changed since Declared returned these accounts.
func (b *Book) Outdated(m *manifest.Manifest, c *manifest.Connector, declared []*Account) bool {
	for i, d := range c.Accounts {
		if d.SecretFile == "" {
			continue
		}
		if info, err := os.Stat(manifest.PathFrom(m.Dir, d.SecretFile)); err == nil && !info.Mode().IsRegular() {
			continue // a pipe can be read only once
		}
		if secret, _ := declaredSecret(m, c, d); b.revisionOf(secret) != declared[i].Revision {
			return true
		}
	}
	return false
}

func (b *Book) revisionOf(s Secret) string {
	return b.key.Digest("account revision", []byte(s.Value), []byte(s.ClientID))[:16]
}

func declaredSecret(m *manifest.Manifest, c *manifest.Connector, d manifest.DeclaredAccount) (Secret, error) {
	if d.SecretFile == "" {
		return parseDeclared(c, d, os.Getenv(d.SecretEnv))
	}
	content, err := os.ReadFile(manifest.PathFrom(m.Dir, d.SecretFile))
	if err != nil {
		return Secret{}, fmt.Errorf("its secret_file cannot be read: %w", err)
	}
	return parseDeclared(c, d, string(content))
}

// parseDeclared returns the secret even with an error, since it may suit an auth type that is learned later.
func parseDeclared(c *manifest.Connector, d manifest.DeclaredAccount, text string) (Secret, error) {
	secret, err := ParseSecret(c, d.ClientID, text)
	secret.Value = strings.ToValidUTF8(secret.Value, "\x00") // it is stored as JSON, and must stay unusable
	switch {
	case err == nil:
		return secret, nil
	case d.SecretFile != "":
		return secret, fmt.Errorf("in the file %s, %w", d.SecretFile, err)
	}
	return secret, fmt.Errorf("in the variable %s, %w", d.SecretEnv, err)
}

func fixedID(s Scope, label string) string {
	sum := sha256.Sum256([]byte(s.key() + strings.ToLower(label)))
	return idPrefix + hex.EncodeToString(sum[:8])
}
