package tools

import "strings"

// A tool's name is cut to maxToolName, because Cursor allows 60 characters for the server's name and the tool's together. A
// name that is cut ends in a hash of the whole.
const (
	maxToolName    = 48
	hashLength     = 8
	keptOfLongName = maxToolName - hashLength - 1
)

// ActionName turns a source's name into one that rules can match. Each run of characters other than letters and digits
// becomes "_", except at the ends, where it is dropped.
func ActionName(source string) string {
	return strings.Join(strings.FieldsFunc(source, notAlphanumeric), "_")
}

func notAlphanumeric(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
}

// ToolName is the name under which an action is published.
func ToolName(prefix, action string) string {
	name := Prefixed(prefix, action)
	if len(name) <= maxToolName {
		return name
	}
	return name[:keptOfLongName] + "_" + shortHash(name)
}

// Prefixed puts a connector's prefix, if it has one, before a name.
func Prefixed(prefix, name string) string {
	if prefix == "" {
		return name
	}
	return prefix + "__" + name
}

// Stem is what every tool name with this prefix starts with.
func Stem(prefix string) string {
	stem := Prefixed(prefix, "")
	return stem[:min(len(stem), keptOfLongName)]
}

func shortHash(s string) string { return digest([]byte(s))[:hashLength] }

// assignNames gives each action its Name and Base. Where names collide, the action whose source has exactly that name keeps
// it, and the others get a hash of their source's name added.
func assignNames(actions []*Action) {
	count := map[string]int{}
	for _, a := range actions {
		if a.Base == "" {
			a.Base = ActionName(a.Source)
		}
		count[a.Base]++
	}
	for _, a := range actions {
		a.Name = a.Base
		if a.Base == "" {
			a.Base = "action"
		}
		if a.Name == "" || count[a.Name] > 1 && a.Source != a.Name {
			a.Name = a.Base + "_" + shortHash(a.Source)
		}
	}
}
