package account

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/address"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// variables reads a secret that is a JSON object with a member for each of these names.
func (s Secret) variables(c *manifest.Connector, names []string) (*tools.Credential, error) {
	var values map[string]string
	// The decoder's error would quote the secret.
	if json.Unmarshal([]byte(s.Value), &values) != nil || len(values) != len(names) ||
		slices.ContainsFunc(names, func(name string) bool { return values[name] == "" || strings.ContainsRune(values[name], 0) }) {
		return nil, InputError(
			fmt.Sprintf(`%s takes several variables: give the credential as {"%s": "…"}`, c.Slug, strings.Join(names, `": "…", "`)),
		)
	}
	return withVariables(c, tools.NewCredential("env", "", "", slices.Collect(maps.Values(values))...), values)
}

// withVariables gives a stdio server's credential its variables, unless one cannot go where the manifest puts it.
func withVariables(c *manifest.Connector, credential *tools.Credential, values map[string]string) (*tools.Credential, error) {
	for name, value := range values {
		inArgument := slices.ContainsFunc(c.Args, func(arg string) bool { return strings.Contains(arg, manifest.Placeholder(name)) })
		if inArgument && !manifest.FitsArgument(value) {
			return nil, InputError(
				fmt.Sprintf("%s goes into an argument of %s, so it may hold only %s", name, c.Slug, manifest.ArgumentSigns),
			)
		}
		for _, use := range c.EnvUses(name) {
			if use.Place == address.InText && !address.Plain(value) {
				return nil, InputError(fmt.Sprintf("%s goes into %s of %s, so it may hold only %s: use a secret with no other signs",
					name, use.Where, c.Slug, address.PlainSigns))
			}
		}
	}
	credential.Variables = values
	return credential, nil
}
