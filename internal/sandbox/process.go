package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
)

// A Process is a started program, with the rest of its process group.
type Process struct {
	sandbox  *Sandbox
	cmd      *exec.Cmd
	limits   Limits
	outdated func()
	// temp is its private temporary folder, or "".
	temp string
	// grants is nil where there is no sandbox.
	grants *grants
	// workDir and home are its folders, with no symbolic links in them. They are set with grants.
	workDir, home string
	family        family
}

// A plan is all that one program's sandbox is built from. Its paths have no symbolic links in them.
type plan struct {
	*protection
	// confined, read and write are the Limits, with what the program needs in order to run.
	confined    bool
	read, write []string
	// own holds the folders that were made for the program. They are open to it even inside a secret folder.
	own       []string
	noNetwork bool
}

func (p *Process) plan() (*plan, error) {
	if _, err := os.Stat(p.cmd.Dir); err != nil {
		return nil, refuse("its folder cannot be used (%w); create it, or mend `cwd`", err)
	}
	protected := p.sandbox.protection()
	plan := &plan{protection: protected, confined: p.limits.Confined, noNetwork: p.limits.NoNetwork}
	if p.temp != "" {
		plan.own = append(plan.own, p.temp)
	}
	if home := spareHome(p.cmd, protected); home != "" {
		plan.own = append(plan.own, home)
	}
	caches := makeCaches(p.cmd, p.limits.Confined)
	if !plan.confined {
		return plan, nil
	}
	if err := checkNamedPaths(p.limits, protected); err != nil {
		return nil, err
	}
	plan.read = realPaths(p.limits.Read, systemPaths(), programPaths(p.cmd))
	plan.write = realPaths(p.limits.Write, harmlessDevices(), caches)
	return plan, nil
}

// checkNamedPaths creates the folders to write in that are missing, which the program may be unable to do itself.
func checkNamedPaths(limits Limits, protected *protection) error {
	for _, path := range limits.Write {
		_, err := os.Stat(path)
		if err == nil || protected.covers(realPath(path)) {
			continue
		}
		if err := os.MkdirAll(path, 0o700); err != nil {
			return refuse("a folder for it to write in cannot be created (%w); create it, or mend `sandbox.write`", err)
		}
	}
	for _, path := range limits.Read {
		if _, err := os.Stat(path); err != nil {
			return refuse("a path for it to read cannot be used (%w); create it, or mend `sandbox.read`", err)
		}
	}
	return nil
}

// giveTemp gives the program a private temporary folder, if the sandbox has a place for those.
func (p *Process) giveTemp() error {
	if p.sandbox.tempRoot == "" {
		return nil
	}
	temp, err := makeTemp(p.sandbox.tempRoot)
	if err != nil {
		return refuse("its temporary folder cannot be created (%w); make room there, or name another place in TMPDIR", err)
	}
	p.temp = temp
	// Of two values the last counts, so a TMPDIR that the caller set for this program is kept.
	p.cmd.Env = append([]string{"TMPDIR=" + temp}, withoutInherited(p.cmd.Env, "TMPDIR")...)
	return nil
}

// startConfined starts the program in the system's sandbox.
func (p *Process) startConfined() error {
	if err := p.giveTemp(); err != nil {
		return err
	}
	plan, err := p.plan()
	if err != nil {
		return err
	}
	p.workDir = realPath(p.cmd.Dir)
	p.home = realPath(variable(p.cmd, "HOME"))
	return p.startPlanned(plan)
}

// program returns the absolute path of the file that cmd runs.
func program(cmd *exec.Cmd) string { return absolute(cmd.Dir, cmd.Path) }

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Terminate asks the program and its process group to end.
func (p *Process) Terminate() { p.family.terminate() }

// Kill ends the program and its process group.
func (p *Process) Kill() { p.family.kill() }

// Wait waits for the program to end. It then ends whatever that left running, and removes its temporary folder.
func (p *Process) Wait() error {
	s := p.sandbox
	err := waitFor(p.cmd, func() { p.family.release(s.reaper) })
	s.mu.Lock()
	delete(s.running, p)
	s.mu.Unlock()
	removeTemp(p.temp)
	return err
}
