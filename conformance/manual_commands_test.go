package conformance

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// A helpPage is what `--help` says of a command.
type helpPage struct {
	flags    []string
	commands map[string]helpPage
}

// readHelp returns a command's help with that of all below it, and adds their flags to every.
func readHelp(g *harness.Gateway, every map[string]bool, path ...string) helpPage {
	help := helpPage{commands: map[string]helpPage{}}
	_, usage, _ := strings.Cut(g.Run(append(path, "--help")...), "Usage:")
	for _, flag := range regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`).FindAllStringSubmatch(usage, -1) {
		help.flags = append(help.flags, flag[1:]...)
		every[flag[2]] = true
	}
	_, list, _ := strings.Cut(usage, "Available Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	for line := range strings.Lines(list) {
		name := strings.Fields(line)[0]
		help.commands[name] = readHelp(g, every, append(slices.Clone(path), name)...)
	}
	return help
}

var (
	// invoked finds gatehouse where a shell would run it, and takes its arguments.
	invoked     = regexp.MustCompile(`(?m)(?:^\s*(?:\$ )?|[|&;(] ?|go run )(?:[A-Z_]+=\S+ )*(?:\S*/)?gatehouse((?: +[^\s|&;>#)]\S*)+)`)
	flagWord    = regexp.MustCompile(`(?:^|[\s\[|])(--?[a-z][\w-]*)`)
	commandWord = regexp.MustCompile(`^[a-z]+(\|[a-z]+)*$`)
	quoted      = regexp.MustCompile(`'[^']*'|"[^"]*"|\$\([^)]*\)| -- .*`)
)

// unknown returns the commands and flags among these words that the command does not have.
func (h helpPage) unknown(words []string) (missing []string) {
	if len(h.commands) > 0 && len(words) > 0 && commandWord.MatchString(words[0]) {
		for name := range strings.SplitSeq(words[0], "|") {
			if below, ok := h.commands[name]; ok {
				missing = append(missing, below.unknown(words[1:])...)
			} else {
				missing = append(missing, name)
			}
		}
		return missing
	}
	for _, flag := range flagWord.FindAllStringSubmatch(strings.Join(words, " "), -1) {
		if !slices.Contains(h.flags, flag[1]) {
			missing = append(missing, flag[1])
		}
	}
	return missing
}

// In running text the manual also leaves out the word gatehouse, and names flags and make's targets alone.
func TestManualCommandsExist(t *testing.T) {
	t.Parallel()
	// These stand alone in the manual, and belong to other programs.
	flags := map[string]bool{"--header": true, "--ignore-tool": true, "--password": true, "--scope": true, "--strict": true}
	help := readHelp(harness.New(t, ""), flags)
	makefile := gatewaytest.ReadFile(t, testenv.Root(), "Makefile")
	count := 0
	for _, page := range readManual(t, testenv.Root()) {
		for _, code := range page.code {
			text := quoted.ReplaceAllString(strings.NewReplacer("\\\n", " ", `\|`, "|").Replace(code.text), " X")
			first, _, _ := strings.Cut(text, " ")
			if _, ok := help.commands[first]; ok && !code.fenced {
				text = "gatehouse " + text
			}
			for _, call := range invoked.FindAllStringSubmatch(text, -1) {
				count++
				if missing := help.unknown(strings.Fields(call[1])); missing != nil {
					t.Errorf("%s: `gatehouse%s` has no %s", code.place, call[1], missing)
				}
			}
			if flag := regexp.MustCompile(`^--[\w-]+`).FindString(text); flag != "" && !code.fenced && !flags[flag] {
				t.Errorf("%s: no command has the flag %s; if it is another program's, list it in this test", code.place, flag)
			}
			for _, target := range regexp.MustCompile(`(?m)^make ([a-z-]+)`).FindAllStringSubmatch(text, -1) {
				if !strings.Contains(makefile, "\n"+target[1]+":") {
					t.Errorf("%s: the Makefile has no target %s", code.place, target[1])
				}
			}
		}
	}
	if count == 0 {
		t.Error("found no command in the manual")
	}
	equal(t, "what a wrong line lacks", strings.Join(help.unknown(strings.Fields("users ls|purge [--json] [--loud]")), " "), "--loud purge")
}
