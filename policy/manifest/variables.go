package manifest

import (
	"regexp"
	"slices"
	"strings"
)

// argumentValue is what an account may put into an argument. Any member can connect
// one, so it must not be able to become a flag, a host, a path or a shell's command.
var argumentValue = regexp.MustCompile(`^[\w%+=][\w.~%+=-]*$`)

// controlVariables matches the well-known variables that choose what a process runs or which files it opens.
var controlVariables = regexp.MustCompile(
	`(?i)^(HOME|SHELL|COMSPEC|PATHEXT|TMPDIR|ENV|BASH_ENV|LD_(PRELOAD|AUDIT)|GO(PROXY|FLAGS)` +
		`|(HTTPS?|ALL)_PROXY|DOCKER_(HOST|CONFIG|CONTEXT)` +
		`|(DYLD|NODE|NPM_CONFIG|YARN|BUN|DENO|UV|PIP|GIT|XDG)_\w+|(PYTHON|RUBY|PERL)\w*|\w*PATH|\w+_(FILE|DIRS?|OPTIONS|OPTS))$`,
)

func controlsProcess(variable string) bool {
	return controlVariables.MatchString(variable) && !secretName.MatchString(variable)
}

// ArgumentSigns describes, for a message, the secrets that FitsArgument accepts.
const ArgumentSigns = "letters, digits and . _ ~ % + = - (and not start with . ~ or -)"

// FitsArgument reports whether a secret may stand in a stdio server's argument.
func FitsArgument(secret string) bool { return argumentValue.MatchString(secret) }

// Placeholder stands in a stdio server's args or env for one of its credential's variables.
func Placeholder(variable string) string { return "${" + variable + "}" }

// FillArgs returns the arguments with a value in place of each of these variables' placeholders.
func FillArgs(args []string, variables map[string]string) []string {
	var pairs []string
	for name, value := range variables {
		pairs = append(pairs, Placeholder(name), value)
	}
	filled := slices.Clone(args)
	fill := strings.NewReplacer(pairs...)
	for i, arg := range args {
		filled[i] = fill.Replace(arg)
	}
	return filled
}

// Variables returns the names of the environment variables that carry the credential.
func (a *Auth) Variables() []string {
	switch {
	case a == nil || a.In != "env" || a.Type == "none":
		return nil
	case len(a.Names) > 0:
		return a.Names
	}
	return []string{a.Name}
}

// WorkDir returns the folder in which a stdio server runs, given the manifest's.
func (c *Connector) WorkDir(manifestDir string) string { return PathFrom(manifestDir, c.Cwd) }

// credentialVariable reads the name of a variable whose value any member may give.
func credentialVariable(v value) string {
	name := envName(v)
	if controlsProcess(name) {
		v.fail("%s steers what the command runs or opens, so an account, which any member can connect, may not set it; "+
			"give it under env, without any secret",
			name)
	}
	return name
}

// variableNames reads auth.names, for a stdio server whose credential is several variables.
func variableNames(a *Auth, f *fields) {
	f.refuse("name", "cannot stand beside names; list every variable under names")
	f.refuse("prefix", "cannot stand beside names; give each variable its whole value")
	if a.Type != "api_key" {
		f.peek("type").fail("names is only for `type: api_key`; write that")
	}
	for _, item := range f.get("names").nonEmptyList() {
		name := credentialVariable(item)
		if slices.Contains(a.Names, name) {
			item.fail("names has %s twice; keep one", name)
		}
		a.Names = append(a.Names, name)
	}
}
