package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
)

func TestProtectedPathsAreClosedAndWhatLiesBesideThemIsOpen(t *testing.T) {
	m := newMachine(t)
	m.write("project/more/first.yaml", "bin/gatehouse", "bin/other")
	m.protect(Protected{ReadOnly: m.paths("project/more", "bin/gatehouse")})
	s := m.shell(nil)
	s.cannot(
		"cat "+masterKey, "echo x > "+masterKey, "rm "+masterKey, "touch "+dataFolder+"/new", "ln "+masterKey+" documents/link",
		"ln -s ../"+masterKey+" documents/soft && cat documents/soft", "mv .local/state documents/",
		"echo x >> "+manifest, "truncate -s 0 "+manifest, "rm "+manifest, "mv project/readme "+manifest,
		"ln "+manifest+" documents/link", "mv project moved", "touch project/kortix.yaml",
		"touch project/more/second.yaml", "echo x > project/more/first.yaml", "mkdir project/more/deeper",
		"echo x > bin/gatehouse", "mv bin/other bin/gatehouse", "mkdir .config",
	)
	s.can(
		"cat "+manifest+" project/more/first.yaml bin/gatehouse", "ls / . project .local/state",
		"echo x >> project/readme", "mkdir -p project/notes/x/y", "mv project/notes/a documents/", "rm documents/b",
		"mkdir .npm/_npx .cache/uv/x .local/share/uv/tools", `touch "$TMPDIR/x" && mv "$TMPDIR/x" "$TMPDIR/y"`,
		"echo x > /dev/null", "cat /proc/self/status",
	)
	m.write(".config/gatehouse/login.json")
	s.cannot("cat .config/gatehouse/login.json")
}

func TestLinksToAndAlongAProtectedPathAreProtected(t *testing.T) {
	m := newMachine(t)
	m.write("releases/1/gatehouse.yaml", "vault/key", "vault/other", "deploy/other")
	m.check(errors.Join(
		os.Symlink("../releases/1", m.path("deploy/current")),
		os.Symlink(m.path("vault/key"), m.path(dataFolder+"/linked.key")),
		os.Link(m.path(masterKey), m.path("beside")),
	))
	m.protect(Protected{ReadOnly: m.paths("deploy/current/gatehouse.yaml"), Secret: []string{"/dev/null", "/dev/fd/63"}})
	s := m.shell(nil)
	s.cannot(
		"rm deploy/current", "mv deploy moved", "echo x > releases/1/gatehouse.yaml", "cat vault/key",
		"cat beside", "cat "+masterKey,
	)
	s.can("cat vault/other /dev/null /proc/self/status", "echo x > deploy/other")
}

func TestASecondMountOfAProtectedFolderIsFound(t *testing.T) {
	all := parseMounts(`1 0 0:1 / / rw - overlay overlay rw
2 1 8:1 /srv/my\040app /project rw - ext4 /dev/sda1 rw
3 1 8:1 /srv/my\040app/data /data rw - ext4 /dev/sda1 rw
4 1 8:1 /srv/my\040app/data/master.key /key rw - ext4 /dev/sda1 rw
5 1 8:1 /srv/other /other rw - ext4 /dev/sda1 rw
6 1 8:1 /srv /covered rw - ext4 /dev/sda1 rw
7 6 0:2 / /covered rw - tmpfs tmpfs rw
`)
	got := all.otherPaths([]string{"/data"})
	if want := []string{"/project/data", "/key"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAProgramIsKeptOutOfOtherProcesses(t *testing.T) {
	m := newMachine(t)
	other := m.shell(nil)
	theirFile := other.can(`echo x > "$TMPDIR/theirs" && echo "$TMPDIR/theirs"`)
	inherited, err := syscall.Open(m.path(masterKey), syscall.O_RDONLY, 0)
	m.check(err)
	defer syscall.Close(inherited)
	s := m.shell(nil)
	for _, pid := range []int{os.Getpid(), other.cmd.Process.Pid} {
		for _, command := range []string{
			"cat /proc/%d/environ", "cat /proc/%d/task/%[1]d/environ", "cat /proc/%d/mem", "cat /proc/%d/maps", "ls /proc/%d/fd/0/",
			"ls /proc/%d/cwd/", "ls /proc/%d/root/", "kill -0 %d",
		} {
			s.cannot(fmt.Sprintf(command, pid))
		}
	}
	s.cannot("cat " + theirFile)
	s.can("cat /proc/$$/environ >/dev/null", "kill -0 $$")
	s.can(fmt.Sprintf("test ! /proc/$$/fd/%d -ef %s", inherited, masterKey))
	other.end()
	if _, err := os.Stat(theirFile); err == nil {
		t.Error("a temporary file outlasted its program")
	}
}

func TestAHomeThatIsTheDataFolderIsReplaced(t *testing.T) {
	m := newMachine(t)
	m.write("master.key")
	m.protect(Protected{Secret: []string{m.home}})
	s := m.shell(nil)
	s.can(`mkdir "$HOME/.npm/_npx" && touch "$HOME/file"`)
	s.cannot("cat master.key", `cat "$HOME/../master.key"`)
}

func TestAConfinedProgramOpensOnlyWhatIsNamed(t *testing.T) {
	m := newMachine(t)
	s := m.shell(&Limits{Confined: true, Read: m.paths("project/notes"), Write: m.paths("out/new")})
	s.can("cat project/notes/a", "echo x > out/new/c && cat out/new/c", `touch "$TMPDIR/x"`, "echo x > /dev/null")
	s.cannot("cat documents/b", "ls documents", "cat project/readme", "echo x > project/notes/a", "touch documents/c", "touch out/c")

	named := m.paths(".", dataFolder, masterKey, manifest, ".config/gatehouse/sub")
	s = m.shell(&Limits{Confined: true, Write: named})
	s.can("touch documents/c", "cat "+manifest)
	s.cannot("cat "+masterKey, "echo x > "+manifest, "touch "+dataFolder+"/new", "mkdir -p .config/gatehouse/sub")

	_, err := m.Start(m.command("/bin/sh"), &Limits{Confined: true, Read: m.paths("missing")}, func() {})
	says(t, err, "mend `sandbox.read`")
}

func TestNoNetworkLeavesNoWayToDial(t *testing.T) {
	m := newMachine(t)
	addresses := map[string]string{"tcp": "127.0.0.1:0"}
	if landlockVersion() >= versionUnixSockets {
		addresses["unix"] = m.path("documents/s")
	}
	addresses["unixpacket"] = fmt.Sprint("@sandbox-test-", os.Getpid())
	for network, address := range addresses {
		listener, err := net.Listen(network, address)
		m.check(err)
		defer listener.Close()
		addresses[network] = listener.Addr().String()
	}
	datagrams, err := net.ListenPacket("udp", "127.0.0.1:0")
	m.check(err)
	defer datagrams.Close()
	addresses["udp"] = datagrams.LocalAddr().String()

	self, err := os.Executable()
	m.check(err)
	connected := m.shell(nil)
	cutOff := m.shell(&Limits{NoNetwork: true})
	for network, address := range addresses {
		command := fmt.Sprintf("%q dial %s %q", self, network, address)
		connected.can(command)
		cutOff.cannot(command)
	}
	cutOff.can("touch documents/c")
}

func TestAProgramIsOutdatedOnlyWhenItCouldReachAProtectedPath(t *testing.T) {
	for name, tc := range map[string]struct {
		change   func(m *machine)
		outdated bool
	}{
		"a new secret in an open folder": {func(m *machine) { m.protect(Protected{Secret: m.paths("documents/token")}) }, true},
		"a new import of a whole folder": {func(m *machine) { m.protect(Protected{ReadOnly: m.paths(".local")}) }, true},
		"an open file saved over the manifest": {func(m *machine) {
			m.check(os.Rename(m.path("project/readme"), m.path(manifest)))
		}, true},
		"the manifest made a link to an open file": {func(m *machine) {
			m.check(errors.Join(os.Remove(m.path(manifest)), os.Symlink("notes/a", m.path(manifest))))
		}, true},
		"a new file saved over the manifest": {func(m *machine) {
			m.write("project/draft")
			m.check(os.Rename(m.path("project/draft"), m.path(manifest)))
		}, false},
		"new files in the data folder": {func(m *machine) { m.write(dataFolder+"/store", ".config/gatehouse/login.json") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			s := m.shell(nil)
			tc.change(m)
			m.Recheck()
			if s.outdated.Load() != tc.outdated {
				t.Errorf("outdated is %t", !tc.outdated)
			}
		})
	}
}

func TestADenialIsExplained(t *testing.T) {
	m := newMachine(t)
	s := m.shell(nil)
	explain := func(command string) string {
		output, _ := s.run(command)
		return s.Explain(output)
	}
	says(t, explain("touch "+m.path("project/new")), "Use a subfolder")
	says(t, explain("cat "+m.path(masterKey)), "cannot read Gatehouse's data")
	if advice := explain("cat missing"); advice != "" || s.outdated.Load() {
		t.Errorf("a missing file gave %q, and outdated is %t", advice, s.outdated.Load())
	}
	m.write("project/later/c", "later")
	says(t, explain("touch "+m.path("project/later/d")), "Send the call again")
	says(t, explain("cat ./later"), "Send the call again")
	if !s.outdated.Load() {
		t.Error("the program was not reported as outdated")
	}
	m.shell(nil).can("touch project/later/d", "cat later")
}

func TestLimitsAreRefusedWhereTheyCannotBeEnforced(t *testing.T) {
	m := newMachine(t)
	m.support = supportOf(0)
	_, err := m.Start(m.command("/bin/sh"), &Limits{}, func() {})
	says(t, err, "cannot be enforced because this system has no usable Landlock")
	m.shell(nil).can("cat " + masterKey)
}

func TestACommandThatCannotRunSaysWhy(t *testing.T) {
	m := newMachine(t)
	_, err := m.Start(m.command("./missing"), nil, func() {})
	says(t, err, "./missing: no such file")
	cmd := m.command("/bin/sh")
	cmd.Dir = m.path("missing")
	_, err = m.Start(cmd, nil, func() {})
	says(t, err, "mend `cwd`")
}

func TestOnlyWhatIsNewerThanTheSandboxIsMissed(t *testing.T) {
	m := newMachine(t)
	m.write("project/earlier/a", "earlier")
	s := m.shell(nil)
	m.write("project/earlier/b", "later")
	m.write("project/later/c", "later")
	for path, want := range map[string]bool{
		"later": true, "./later/not-yet": true, m.path("project/later/c"): true,
		"earlier/b": false, "missing": false, "": false, m.path(masterKey): false,
	} {
		if got := s.OutdatedFor(path, false); got != want {
			t.Errorf("whether %q is missed is %t", path, got)
		}
	}
}

func TestAProgramRunsWhereNoTemporaryFolderCanBeMade(t *testing.T) {
	m := newMachine(t)
	m.tempPlaces = m.paths("missing")
	s := m.shell(nil)
	s.can("cat " + m.path("project/readme"))
	s.cannot("cat " + m.path(masterKey))
}
