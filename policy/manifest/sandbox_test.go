package manifest

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestSandboxIsRead(t *testing.T) {
	for text, want := range map[string]*Sandbox{
		"":                          nil,
		"sandbox: {}":               {},
		"sandbox: {network: false}": {NoNetwork: true},
		"sandbox: {read: []}":       {Confined: true},
		`sandbox: {read: [./a, "~"], write: ~/b, network: true}`: {Confined: true, Read: []string{"./a", "~"}, Write: []string{"~/b"}},
	} {
		if got := mustLoad(t, stdio+text).Connectors[0].Sandbox; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestMistakesInSandboxAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		server + "sandbox: {network: false}":  "only for a local server",
		stdio + "sandbox: false":              "cannot be turned on or off",
		stdio + "sandbox:":                    "has no value",
		stdio + "sandbox: {read: }":           "has no value",
		stdio + "sandbox: {networks: false}":  `did you mean "network"`,
		stdio + "sandbox: {network: none}":    "write true or false",
		stdio + "sandbox: {read: ['']}":       "is empty",
		stdio + "sandbox: {read: [~]}":        "in quotes",
		stdio + "sandbox: {read: [~bob/a]}":   "another user's home",
		stdio + "sandbox: {write: [out/*]}":   "wildcard",
		stdio + "sandbox: {write: [$HOME/a]}": "variable",
	} {
		if _, err := loadText(t, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
