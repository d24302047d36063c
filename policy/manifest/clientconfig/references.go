package clientconfig

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	reference = regexp.MustCompile(`\$\{[^{}]*\}`)
	// variableReference is Claude Code's ${NAME} and ${NAME:-default}, or Cursor's and VS Code's ${env:NAME}.
	variableReference = regexp.MustCompile(`^\$\{(?:env:)?([A-Za-z_]\w*)(:-[^{}]*)?\}$`)
	inputReference    = regexp.MustCompile(`^\$\{input:([\w.-]+)\}$`)
)

// An input is a value that VS Code asks for, and keeps in a store of its own.
type input struct {
	ID       string `json:"id"`
	Default  string `json:"default"`
	Password bool   `json:"password"`
}

// A meaning is what a reference stands for.
type meaning struct {
	value string
	// variable is set for a reference to the environment, and fallback is its default.
	variable, fallback string
	secret             bool
	// missing says why there is no value, and how to mend that.
	missing string
}

func (c *conversion) resolve(ref string) meaning {
	switch ref {
	case "${userHome}":
		home, err := os.UserHomeDir()
		if err != nil {
			return meaning{missing: "your home folder is not known; write it in place of ${userHome}"}
		}
		return meaning{value: home}
	case "${pathSeparator}", "${/}":
		return meaning{value: string(filepath.Separator)}
	case "${workspaceFolder}", "${workspaceFolderBasename}":
		if c.workspace == "" {
			return meaning{missing: "the file belongs to no one project; write a folder in place of " + ref}
		} else if ref == "${workspaceFolder}" {
			return meaning{value: c.workspace}
		}
		return meaning{value: filepath.Base(c.workspace)}
	}
	if match := variableReference.FindStringSubmatch(ref); match != nil {
		return c.resolveVariable(match[1], match[2])
	}
	if match := inputReference.FindStringSubmatch(ref); match != nil {
		return c.resolveInput(match[1])
	}
	return meaning{missing: "it has a ${…} that only its client can fill in; write the value in its place"}
}

func (c *conversion) resolveVariable(name, otherwise string) meaning {
	if name == "GATEHOUSE_KEY" || name == "GATEHOUSE_OWNER_PASSWORD" {
		c.skip("it asks for $%s, which is Gatehouse's own secret; use another variable", name)
	}
	m := meaning{variable: name, value: os.Getenv(name), fallback: strings.TrimPrefix(otherwise, ":-")}
	if m.value == "" {
		m.value = m.fallback
	}
	if m.value == "" && otherwise == "" {
		m.missing = "$" + name + " is not set; set it, and run this again"
	}
	m.secret = isSecret(name, m.value) || m.missing != "" && isSecret(name, unknown)
	return m
}

func (c *conversion) resolveInput(id string) meaning {
	var in input
	if i := slices.IndexFunc(c.inputs, func(in input) bool { return in.ID == id }); i >= 0 {
		in = c.inputs[i]
	}
	if in.Default == "" {
		return meaning{
			secret:  in.Password || isSecret(id, unknown),
			missing: "VS Code keeps the input " + id + " to itself; write the value in its place",
		}
	}
	return meaning{value: in.Default, fallback: in.Default, secret: in.Password || isSecret(id, in.Default)}
}

// unknown stands for a value where only its name can be judged.
const unknown = "not known"

// expand fills in the references that stand for no secret, and leaves the others.
func (c *conversion) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(ref string) string {
		m := c.resolve(ref)
		switch {
		case m.secret:
			return ref
		case m.missing != "":
			c.skip("%s", m.missing)
		case m.variable != "" && m.value != m.fallback && !slices.Contains(c.Copied, m.variable):
			c.Copied = append(c.Copied, m.variable)
		}
		return m.value
	})
}

// plain is expand for a place that no account can fill.
func (c *conversion) plain(what, text string) string {
	text = c.expand(text)
	if reference.MatchString(text) {
		c.skip("its %s is made from a secret, which an account cannot supply there", what)
	}
	return text
}
