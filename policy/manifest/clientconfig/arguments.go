package clientconfig

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gatehouse/policy/manifest"
)

var (
	notInName = regexp.MustCompile(`\W+`)
	// Each of these finds a name and then a value within an argument.
	urlPassword = regexp.MustCompile(`(://)[^/?#\s@:]*:(\$\{[^{}]*\}|[^/?#\s]+)@`)
	headerLine  = regexp.MustCompile(`(?i)\b(x-[\w-]+|authorization|api-?key):\s*` + assigned)
	labelled    = regexp.MustCompile(`([A-Za-z][\w.-]*)(?:"\s*:\s*"|:\s+)` + assigned)
	assignment  = regexp.MustCompile(`([A-Za-z][\w.-]*)=` + assigned)
	referred    = regexp.MustCompile(`()(\$\{[^{}]*\})`)
)

// assigned matches a value after its name, without any quote or scheme before it.
const assigned = `["']?(?i:(?:bearer|basic|token) +)?(\$\{[^{}]*\}|[^\s"'&;?]+)`

// arguments writes the arguments with a placeholder for each secret.
func (c *conversion) arguments(args []string, env map[string]string) {
	container := slices.Contains([]string{"docker", "podman"}, strings.TrimSuffix(filepath.Base(c.Entry.Command), ".exe"))
	flag := ""
	for i, raw := range args {
		where := fmt.Sprintf("argument %d", i+1)
		name, value, assigns := strings.Cut(raw, "=")
		_, inEnv := env[name]
		isValue := flag != "" && !strings.HasPrefix(raw, "-")
		setsContainerVariable := container && (flag == "-e" || flag == "--env") && assigns && variableName.MatchString(name)
		var arg string
		switch {
		case setsContainerVariable && !inEnv && !c.hasSecretNamed(name) && c.holdsSecret(name, value):
			c.addSecret(where, name, value) // With just `-e NAME`, the container gets the variable from its environment.
			arg = name
		case isValue && !isPath(raw) && isSecret(flag, unknown) && c.holdsSecret(flag, raw):
			arg = c.moveToVariable(where, flag, raw)
		case isValue && describes.MatchString(flag) && !c.holdsSecret(flag, raw):
			arg = c.expand(raw)
		default:
			arg = c.argument(where, flag, raw)
		}
		c.Entry.Args = append(c.Entry.Args, arg)
		flag = ""
		if flagName.FindString(raw) == raw {
			flag = raw
		}
	}
}

// marker surrounds the number that stands for a placeholder while an argument is searched. The placeholder
// itself would look like a reference.
const marker = "\x00"

// cutShort matches a placeholder after which more of its value follows: within the same quotes, or after a ; &
// or ? that starts no other setting.
var cutShort = regexp.MustCompile(`"(\w+ +)?\x00\d+\x00[^"]|'(\w+ +)?\x00\d+\x00[^']|\x00\d+\x00[;&?][^\s"'=]+($|["'])`)

// A search looks for the secrets within one argument.
type search struct {
	*conversion
	where, flag  string
	placeholders []string
}

// replace moves each secret value that the finder matches to a variable. It also looks within other values, as
// in --env=TOKEN=x, down to a depth.
func (s *search) replace(text string, finder *regexp.Regexp, depth int) string {
	return finder.ReplaceAllStringFunc(text, func(found string) string {
		at := finder.FindStringSubmatchIndex(found)
		name := found[at[2]:at[3]]
		value := found[at[4]:at[5]]
		if finder == urlPassword {
			name = "password"
		}
		switch {
		case !strings.Contains(value, marker) && !isPath(value) && s.holdsSecret("-"+name, value):
			s.placeholders = append(s.placeholders, s.moveToVariable(s.where, cmp.Or(name, s.flag), value))
			value = fmt.Sprintf("%s%d%[1]s", marker, len(s.placeholders)-1)
		case depth > 0:
			value = s.replace(value, finder, depth-1)
		}
		return found[:at[4]] + value + found[at[5]:]
	})
}

// argument returns one argument without its secrets.
func (c *conversion) argument(where, flag, raw string) string {
	const deepest = 8
	s := &search{conversion: c, where: where, flag: flag}
	text := raw
	for _, finder := range []*regexp.Regexp{urlPassword, headerLine, labelled, assignment, referred} {
		text = s.replace(text, finder, deepest)
	}
	text = c.expand(text)
	rest := text
	partial := cutShort.MatchString(text)
	for i, placeholder := range s.placeholders {
		number := fmt.Sprintf("%s%d%[1]s", marker, i)
		text = strings.Replace(text, number, placeholder, 1)
		rest = strings.Replace(rest, number, "", 1)
	}
	name, value, assigns := strings.Cut(rest, "=")
	if !assigns || flagName.FindString(name) != name || isSecret("", name) {
		name = ""
		value = rest
	}
	switch {
	case !partial && !isSecret(name, value):
	case len(s.placeholders) == 0:
		return c.moveToVariable(where, flag, raw)
	default:
		c.skip("%s holds a secret that cannot be told from the rest of it; give that under env", where)
	}
	return text
}

// moveToVariable takes a secret out of an argument into a variable of the credential, and returns that
// variable's placeholder.
func (c *conversion) moveToVariable(where, label, raw string) string {
	stem := "ARG_" + cmp.Or(strings.Trim(strings.ToUpper(notInName.ReplaceAllString(label, "_")), "_"), "SECRET")
	name := stem
	for n := 2; c.hasSecretNamed(name) || c.Entry.Env[name] != ""; n++ {
		name = fmt.Sprintf("%s_%d", stem, n)
	}
	c.addSecret(where, name, raw)
	s := c.Secrets[len(c.Secrets)-1]
	if s.Missing == "" && !manifest.FitsArgument(s.value) {
		c.skip(
			"%s holds a secret, and one in an argument may hold only %s; give it under env if the server reads it there",
			where,
			manifest.ArgumentSigns,
		)
	}
	return manifest.Placeholder(name)
}
