package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The versions of Landlock that brought what is used here. Before version 2, no file can be moved between
// folders in a sandbox, which package runners need.
const (
	versionRefer       = 2
	versionTruncate    = 3
	versionScopes      = 6
	versionUnixSockets = 9
)

// A rights value is a set of Landlock's access rights.
type rights uint64

const (
	// mayList shows the names in a folder. It cannot be given for a folder without those below it.
	mayList rights = landlock.AccessFSReadDir
	// mayRead is also needed to run a file.
	mayRead    rights = landlock.AccessFSReadFile
	mayConnect rights = landlock.AccessFSResolveUnix
	mayWrite   rights = landlock.AccessFSWriteFile | landlock.AccessFSTruncate | landlock.AccessFSRefer |
		landlock.AccessFSRemoveDir | landlock.AccessFSRemoveFile | landlock.AccessFSMakeDir | landlock.AccessFSMakeReg |
		landlock.AccessFSMakeSock | landlock.AccessFSMakeFifo | landlock.AccessFSMakeSym
	// mayMakeDevices is never given.
	mayMakeDevices rights = landlock.AccessFSMakeChar | landlock.AccessFSMakeBlock
	// fileRights are the only ones that a rule on a file may have.
	fileRights rights = mayRead | mayConnect | landlock.AccessFSWriteFile | landlock.AccessFSTruncate
)

// Supported says what this system can enforce.
func Supported() Support { return supportOf(landlockVersion()) }

// landlockVersion returns 0 where there is no Landlock.
func landlockVersion() int {
	version, err := landlock.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return version
}

func supportOf(version int) Support {
	switch {
	case version < versionRefer:
		return Support{Missing: "this system has no usable Landlock (it takes Linux 5.19 or later, " +
			"with Landlock enabled, and allowed in any container)"}
	case version < versionTruncate:
		return Support{Gaps: "before Linux 6.2 they can empty a protected file, and before 6.12 they can send Gatehouse signals"}
	case version < versionScopes:
		return Support{Gaps: "before Linux 6.12 they can send Gatehouse signals"}
	}
	return Support{}
}

// A ruleset is a Landlock ruleset that is being filled. Landlock only grants, and a grant on a folder reaches all
// below it. So a folder above a protected path gets none, and each of its other entries gets one of its own.
type ruleset struct {
	file    *os.File
	handled rights
	*withholding
	grants *grants
	// known holds paths to look for in a folder that cannot be listed, as /home often cannot.
	known []string
}

// newRuleset builds the ruleset of a plan. The caller closes its file.
func newRuleset(plan *plan, version int, known []string) (*ruleset, error) {
	attributes := handledBy(plan, version)
	fd, err := landlock.LandlockCreateRuleset(&attributes, 0)
	if err != nil {
		return nil, fmt.Errorf("creating a Landlock ruleset: %w", err)
	}
	r := &ruleset{
		file:        os.NewFile(uintptr(fd), "landlock"),
		handled:     rights(attributes.HandledAccessFS),
		withholding: withhold(plan.protection),
		grants:      newGrants(),
		known:       known,
	}
	if err := r.fill(plan); err != nil {
		return nil, errors.Join(err, r.file.Close())
	}
	r.grants.noteResolverFiles()
	return r, nil
}

// handledBy returns what the ruleset denies unless it is granted. Any ruleset also keeps a program
// out of the environment, memory and open files of every process that is not in the same sandbox.
func handledBy(plan *plan, version int) landlock.RulesetAttr {
	handled := mayList | mayRead | mayWrite | mayMakeDevices
	if version < versionTruncate {
		handled &^= landlock.AccessFSTruncate
	}
	// A local service, such as Docker or a name server, would do for the program what it may not do itself.
	noServices := plan.confined || plan.noNetwork
	if noServices && version >= versionUnixSockets {
		handled |= mayConnect
	}
	attributes := landlock.RulesetAttr{HandledAccessFS: uint64(handled)}
	if version >= versionScopes {
		attributes.Scoped = landlock.ScopeSignal
	}
	if noServices && version >= versionScopes {
		attributes.Scoped |= landlock.ScopeAbstractUnixSocket
	}
	return attributes
}

func (r *ruleset) fill(plan *plan) error {
	var err error
	if !plan.confined {
		err = r.grantNamed("/", mayList|mayRead|mayWrite)
	}
	for _, path := range plan.read {
		err = errors.Join(err, r.grantNamed(path, mayList|mayRead))
	}
	for _, path := range plan.write {
		err = errors.Join(err, r.grantNamed(path, mayList|mayRead|mayWrite|mayConnect))
	}
	for _, path := range plan.own {
		err = errors.Join(err, r.grant(path, mayList|mayRead|mayWrite))
	}
	return err
}

// grantNamed is grant for a path that may lie inside a protected folder.
func (r *ruleset) grantNamed(path string, wanted rights) error {
	above := identitiesOf(ancestors(path))
	for _, folder := range above {
		wanted &^= r.whole[folder]
	}
	for _, folder := range above {
		r.grants.below[folder] |= wanted
	}
	return r.grant(path, wanted)
}

// grant gives the wanted rights on a path and all below it, except on what is protected.
func (r *ruleset) grant(path string, wanted rights) error {
	// A rule holds for the file itself under all its names, so it is judged by what was opened and not by its path.
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		return err
	}
	if err != nil {
		return nil // it is gone, or closed to the program anyway
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return nil // a link needs no rule: what it leads to decides
	}
	id := identityOf(&stat)
	wanted &= r.handled &^ r.whole[id]
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		wanted &= fileRights
	}
	entryByEntry := wanted & r.partly[id]
	if err := r.addRule(fd, id, wanted&^entryByEntry); err != nil {
		return fmt.Errorf("adding a Landlock rule for %s: %w", path, err)
	}
	if entryByEntry == 0 {
		return nil
	}
	r.grants.below[id] |= entryByEntry
	r.grants.divided[path] |= entryByEntry
	for _, entry := range r.entriesOf(path) {
		if err := r.grant(entry, entryByEntry); err != nil {
			return err
		}
	}
	return nil
}

func (r *ruleset) addRule(fd int, id identity, allowed rights) error {
	r.grants.given[id] |= allowed
	if allowed == 0 {
		return nil
	}
	err := landlock.LandlockAddPathBeneathRule(int(r.file.Fd()), &landlock.PathBeneathAttr{AllowedAccess: uint64(allowed), ParentFd: fd}, 0)
	if errors.Is(err, unix.EBADFD) { // such as a mounted namespace, which Landlock does not govern
		return nil
	}
	return err
}

func (r *ruleset) entriesOf(folder string) []string {
	entries, err := os.ReadDir(folder)
	var paths []string
	for _, entry := range entries {
		paths = append(paths, filepath.Join(folder, entry.Name()))
	}
	if err == nil {
		return paths
	}
	for _, path := range r.known {
		if path != folder && filepath.Dir(path) == folder {
			paths = append(paths, path)
		}
	}
	return paths
}
