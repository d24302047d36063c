package account

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"gatehouse/internal/address"
	"gatehouse/policy/manifest"
)

// AddressVariable returns a variable of a stdio connector's credential that is an address whatever its value, or "".
func AddressVariable(c *manifest.Connector) string {
	for _, name := range c.Auth.Variables() {
		uses := slices.Concat(c.EnvUses(name), c.ArgumentUses(name))
		choosesTarget := slices.ContainsFunc(uses, func(use manifest.Use) bool { return use.Place == address.Target })
		if choosesTarget || placeAfterPrefix(c, name) == address.Target {
			return name
		}
	}
	return ""
}

func prefixOf(c *manifest.Connector) string {
	if c.Auth == nil || c.Auth.Prefix == nil {
		return ""
	}
	return *c.Auth.Prefix
}

// placeAfterPrefix returns the place of the secret in the variable that carries it.
func placeAfterPrefix(c *manifest.Connector, name string) address.Place {
	return address.PlaceBetween(name, prefixOf(c), "")
}

// AddressIn returns a variable with which the secret could point a stdio server at a host or a file, or "".
// Dir is the manifest's folder.
func (s Secret) AddressIn(c *manifest.Connector, dir string) string {
	if c.Transport != "stdio" {
		return ""
	}
	credential, err := s.Credential(c)
	if err != nil {
		return "" // No process is started with it.
	}
	if name := AddressVariable(c); name != "" {
		return name
	}
	for _, name := range slices.Sorted(maps.Keys(credential.Variables)) {
		value := strings.TrimPrefix(credential.Variables[name], prefixOf(c))
		if isAddress(c, name, value, c.WorkDir(dir)) {
			return name
		}
	}
	return ""
}

// isAddress judges what an account gives for one variable, without the connector's prefix.
func isAddress(c *manifest.Connector, name, value, workDir string) bool {
	switch {
	case address.In(name, prefixOf(c), workDir):
		// The prefix is the start of an address, and what follows it is not escaped.
		return !address.Plain(value) || address.In("", value, workDir)
	case address.NamedSecret(name) && onlyInURLs(c.EnvUses(name)):
		// Escaping keeps any password in its place. Dots could still climb a path, and a whole URL is a mistake.
		return strings.Trim(value, ".") == "" || strings.Contains(value, "://")
	}
	return address.In(name, value, workDir)
}

func onlyInURLs(uses []manifest.Use) bool {
	return len(uses) > 0 && !slices.ContainsFunc(uses, func(use manifest.Use) bool { return use.Place != address.InURL })
}

// RefuseAddress tells a member why a variable's value is not taken, and what to do.
func RefuseAddress(c *manifest.Connector, variable string) string {
	const askAnAdmin = "ask an admin to share an account, or to write the address in the manifest with a placeholder for your secret"
	if AddressVariable(c) != "" {
		return fmt.Sprintf("%s chooses the host or file that %s opens, so only an admin may supply it. Instead, %s",
			variable, c.Slug, askAnAdmin)
	}
	return fmt.Sprintf("the value of %s looks like a URL, a connection string, a host or a path, and only an admin may supply one. "+
		"If it is only a secret, get one without such signs. Otherwise %s", variable, askAnAdmin)
}

// findings remembers what AddressIn said of stored accounts, so that a call need not unseal a credential to ask again.
type findings struct {
	mu   sync.RWMutex
	byID map[string]finding
}

type finding struct {
	revision  string
	connector *manifest.Connector
	variable  string
}

// AddressIn is Secret.AddressIn for a stored account.
func (b *Book) AddressIn(c *manifest.Connector, dir string, a *Account) string {
	known := b.findings.of(a.ID)
	if known.connector == c && known.revision == a.Revision {
		return known.variable
	}
	secret, err := b.Secret(a)
	if err != nil {
		return "" // No process is started with it.
	}
	known = finding{revision: a.Revision, connector: c, variable: secret.AddressIn(c, dir)}
	b.findings.mu.Lock()
	defer b.findings.mu.Unlock()
	if b.findings.byID == nil {
		b.findings.byID = map[string]finding{}
	}
	b.findings.byID[a.ID] = known
	return known.variable
}

// HeldAddress reports whether AddressIn found one when it was last asked about the account.
func (b *Book) HeldAddress(id string) bool { return b.findings.of(id).variable != "" }

func (f *findings) of(id string) finding {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.byID[id]
}

// forgetRemoved drops what is known of the accounts that a scope had and no longer has. Either list may be nil.
func (f *findings) forgetRemoved(old, now *[]*Account) {
	if old == nil {
		return
	}
	kept := map[string]bool{}
	if now != nil {
		for _, a := range *now {
			kept[a.ID] = true
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, a := range *old {
		if !kept[a.ID] {
			delete(f.byID, a.ID)
		}
	}
}
