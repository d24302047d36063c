package manifest

import (
	"maps"
	"slices"
	"strings"

	"gatehouse/internal/address"
)

// A Use is one place where a stdio connector's entry puts a variable of its credential.
type Use struct {
	// Where names the place for people, as in "the variable DATABASE_URL".
	Where string
	Place address.Place
}

// EnvUses returns each place in env where a variable's placeholder stands, in the order of their names.
func (c *Connector) EnvUses(variable string) []Use {
	var uses []Use
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		for _, place := range placesIn(name, c.Env[name], variable) {
			uses = append(uses, Use{Where: "the variable " + name, Place: place})
		}
	}
	return uses
}

// ArgumentUses is EnvUses for args.
func (c *Connector) ArgumentUses(variable string) []Use {
	var uses []Use
	flag := ""
	for _, arg := range c.Args {
		for _, place := range placesIn(flag, arg, variable) {
			uses = append(uses, Use{Where: "an argument", Place: place})
		}
		flag = ""
		if strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			flag = arg
		}
	}
	return uses
}

// EnvTemplates returns NAME=TEXT for each variable in env that has a placeholder, in the order of their names.
func (c *Connector) EnvTemplates() []string {
	var templates []string
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		usedHere := func(variable string) bool { return strings.Contains(c.Env[name], Placeholder(variable)) }
		if slices.ContainsFunc(c.Auth.Variables(), usedHere) {
			templates = append(templates, name+"="+c.Env[name])
		}
	}
	return templates
}

// refuseControlPlaceholder reports a placeholder in one of the controlVariables, with which an account could
// choose what the process runs. There a placeholder may stand only for the secret in a URL, such as a proxy's
// password.
func refuseControlPlaceholder(v value, name, template string, variables []string) {
	if !controlsProcess(name) {
		return
	}
	for _, variable := range variables {
		if slices.ContainsFunc(placesIn(name, template, variable), func(p address.Place) bool { return p != address.InURL }) {
			v.fail("%s steers what the command runs or opens, so an account, which any member can connect, may not fill it; remove %s",
				name, Placeholder(variable))
		}
	}
}

// placesIn returns the place of each of a variable's placeholders in a template, from left to right.
func placesIn(name, template, variable string) []address.Place {
	var places []address.Place
	placeholder := Placeholder(variable)
	parts := strings.Split(template, placeholder)
	for i := 1; i < len(parts); i++ {
		before := strings.Join(parts[:i], placeholder)
		after := strings.Join(parts[i:], placeholder)
		places = append(places, address.PlaceBetween(name, before, after))
	}
	return places
}

// FillEnv returns env with a value in place of each of these variables' placeholders. Within a URL, the value is
// percent-encoded. What a value holds is never taken for a placeholder itself.
func FillEnv(env, variables map[string]string) map[string]string {
	filled := make(map[string]string, len(env))
	for name, template := range env {
		var text strings.Builder
		for at := 0; at < len(template); {
			variable, found := placeholderAt(template[at:], variables)
			if !found {
				text.WriteByte(template[at])
				at++
				continue
			}
			end := at + len(Placeholder(variable))
			value := variables[variable]
			if address.PlaceBetween(name, template[:at], template[end:]) == address.InURL {
				value = address.Escape(value)
			}
			text.WriteString(value)
			at = end
		}
		filled[name] = text.String()
	}
	return filled
}

// placeholderAt returns the variable whose placeholder starts the text, if it is one of these.
func placeholderAt(text string, variables map[string]string) (variable string, found bool) {
	rest, opens := strings.CutPrefix(text, "${")
	if !opens {
		return "", false
	}
	variable, _, closes := strings.Cut(rest, "}")
	_, known := variables[variable]
	return variable, closes && known
}

// emptyValues gives each variable an empty value, to show what a template holds by itself.
func emptyValues(variables []string) map[string]string {
	values := map[string]string{}
	for _, name := range variables {
		values[name] = ""
	}
	return values
}
