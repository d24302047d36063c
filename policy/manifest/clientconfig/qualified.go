package clientconfig

import (
	"regexp"
	"slices"
	"strings"
)

// A list for a whole client names a tool together with its server, and each client does that in its own way.

var (
	// cursorEntry matches Mcp(server:tool).
	cursorEntry = regexp.MustCompile(`(?i)^mcp\((.*)\)$`)
	// notInClaudeName matches what Claude Code turns into _ in a server's name.
	notInClaudeName = regexp.MustCompile(`[^A-Za-z0-9_-]`)
)

// toolsIn returns the patterns for those of a server's tools that the entries name.
func toolsIn(entries []string, server string) []string {
	var patterns []string
	for _, entry := range entries {
		patterns = append(patterns, toolsOf(strings.TrimSpace(entry), server)...)
	}
	return patterns
}

func toolsOf(entry, server string) []string {
	if inner := cursorEntry.FindStringSubmatch(entry); inner != nil {
		if !strings.Contains(inner[1], ":") {
			return patternsAfter(inner[1]+":*", server+":")
		}
		return patternsAfter(inner[1], server+":")
	}
	entry, _, _ = strings.Cut(entry, "(") // A limit on some arguments is taken as one on the whole tool.
	plain := notInClaudeName.ReplaceAllString(server, "_")
	wholeServer := []string{"mcp__" + plain, "mcp__" + server, "@" + server, "@mcp"}
	if slices.ContainsFunc(wholeServer, func(name string) bool { return strings.EqualFold(name, entry) }) {
		return []string{"*"}
	}
	// Claude Code's form, Gemini CLI's present and earlier ones, Kiro's, and opencode's.
	prefixes := []string{
		"mcp__" + plain + "__", "mcp__" + server + "__", "mcp_" + plain + "_", server + "__", "@" + server + "/", plain + "_",
	}
	for _, prefix := range prefixes {
		if patterns := patternsAfter(entry, prefix); patterns != nil {
			return patterns
		}
	}
	return nil
}

// patternsAfter returns patterns for all that may follow a prefix in a name that matches a glob, whatever its letter case.
func patternsAfter(glob, prefix string) []string {
	// The keys are the offsets in the glob at which matching may stand.
	offsets := map[int]bool{0: true}
	for i := range len(prefix) {
		next := map[int]bool{}
		for at := range offsets {
			for ; at < len(glob) && glob[at] == '*'; at++ {
				next[at] = true
			}
			if at < len(glob) && (glob[at] == '?' || strings.EqualFold(glob[at:at+1], prefix[i:i+1])) {
				next[at+1] = true
			}
		}
		offsets = next
	}
	var patterns []string
	for at := range len(glob) {
		if offsets[at] {
			patterns = append(patterns, glob[at:])
		}
	}
	if slices.Contains(patterns, "*") {
		return []string{"*"}
	}
	return patterns
}
