package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const adviceToRepeat = "That path is newer than this local server's sandbox, so the server is being restarted. " +
	"Send the call again."

// OutdatedFor reports whether the program should be replaced before it is asked to use a path. That is so if it could not
// use the path only because that is newer than its sandbox, or if the path has just changed and the sandbox no longer fits.
// The path may be relative or start with "~/". One that has not just changed costs a few system calls.
func (p *Process) OutdatedFor(path string, onlyReads bool) bool {
	if p.grants == nil {
		return false
	}
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		path = filepath.Join(p.home, rest)
	}
	path = filepath.Clean(absolute(p.workDir, path))
	if p.grants.misses(path, onlyReads) {
		return true
	}
	// The path may have become a protected one since the last Recheck.
	return time.Since(changeTime(path)) < 2*recheckEvery && !fitTest(p.sandbox.protection())(p.grants)
}

// Explain says how the sandbox may have caused a failure that the program reported in these words, and
// what to do. It returns "" if the sandbox is no likely cause. It repeats nothing of the failure.
func (p *Process) Explain(failure string) string {
	if !p.SoundsDenied(failure) {
		return ""
	}
	if p.grants.missesNewEntry(failure, p.workDir) {
		p.outdated()
		return adviceToRepeat
	}
	return advice(p.limits)
}

// SoundsDenied reports whether the program has a sandbox, and a failure has the words of a refusal by the system.
func (p *Process) SoundsDenied(failure string) bool {
	if p.grants == nil {
		return false
	}
	words := []string{
		"eacces", "eperm", "permission denied", "operation not permitted",
		"unable to open database file", "readonly database", // SQLite
	}
	if p.limits.NoNetwork {
		words = append(words, "eai_again", "enotfound", "name resolution", "fetch failed")
	}
	failure = strings.ToLower(failure)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(failure, word) })
}

// advice says what a program with these limits cannot do, and how to get around it.
func advice(limits Limits) string {
	text := "This local server runs in Gatehouse's sandbox, which may be the cause. "
	if limits.NoNetwork {
		text += "Its `sandbox` in the manifest cuts it off from the network. "
	}
	if limits.Confined {
		text += "It can open only what `sandbox.read` and `sandbox.write` name in the manifest. "
	}
	return text + "It cannot read Gatehouse's data and secrets, or change the manifest. " +
		"It cannot create, replace or remove a file directly beside those, or in a folder above them, such as the home folder. " +
		"Use a subfolder that already exists, or have an admin create one, " +
		"or move the manifest out of the folder that the server works in."
}
