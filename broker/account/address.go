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

// A member's credential becomes the variables of a program that runs on the server. If it could hold an address,
// the member could point that program at any host or file. The checks in this file find such credentials.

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

// prefixOf returns what the connector puts before a secret, or "".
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
// dir is the manifest's folder.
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

// isAddress reports whether the value that an account gives for one variable could be an address.
// The value does not include the connector's prefix.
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

// onlyInURLs reports whether a variable is used, and only ever inside a URL, where it is escaped.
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

// addressChecks remembers what AddressIn said of stored accounts, so that a call need not unseal a credential to ask again.
type addressChecks struct {
	mu   sync.RWMutex
	byID map[string]addressCheck
}

// An addressCheck holds for as long as its account has that revision, and its connector is that one.
type addressCheck struct {
	revision  string
	connector *manifest.Connector
	// variable is "" if the credential holds no address.
	variable string
}

// AddressIn is [Secret.AddressIn] for a stored account.
func (b *Book) AddressIn(c *manifest.Connector, dir string, a *Account) string {
	known := b.addresses.get(a.ID)
	if known.connector == c && known.revision == a.Revision {
		return known.variable
	}
	secret, err := b.Secret(a)
	if err != nil {
		return "" // No process is started with it.
	}
	variable := secret.AddressIn(c, dir)
	b.addresses.put(a.ID, addressCheck{revision: a.Revision, connector: c, variable: variable})
	return variable
}

// HeldAddress reports whether AddressIn found an address when it was last asked about the account.
func (b *Book) HeldAddress(id string) bool { return b.addresses.get(id).variable != "" }

func (c *addressChecks) get(id string) addressCheck {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[id]
}

func (c *addressChecks) put(id string, check addressCheck) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID == nil {
		c.byID = map[string]addressCheck{}
	}
	c.byID[id] = check
}

// forgetRemoved drops what is known of the accounts that a scope had and no longer has. Either list may be nil.
func (c *addressChecks) forgetRemoved(old, now *[]*Account) {
	if old == nil {
		return
	}
	kept := map[string]bool{}
	if now != nil {
		for _, a := range *now {
			kept[a.ID] = true
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range *old {
		if !kept[a.ID] {
			delete(c.byID, a.ID)
		}
	}
}
