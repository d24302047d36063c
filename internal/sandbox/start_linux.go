package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"golang.org/x/sys/unix"
)

// startPlanned starts the program through the launcher, with a Landlock ruleset.
func (p *Process) startPlanned(plan *plan) error {
	if plan.noNetwork && auditArch() == 0 {
		return refuse("the network cannot be cut off on this kind of processor; remove `network: false` to run it with the network")
	}
	rules, err := p.buildRuleset(plan)
	if err != nil {
		return err
	}
	defer rules.file.Close()
	p.grants = rules.grants
	return p.launch(rules.file, plan.noNetwork)
}

// buildRuleset begins again if a protected file was replaced meanwhile, since the new one may have been given a rule.
func (p *Process) buildRuleset(plan *plan) (*ruleset, error) {
	const attempts = 5
	for range attempts {
		plan.addAliases()
		rules, err := newRuleset(plan, landlockVersion(), p.knownPaths(plan))
		if err != nil {
			return nil, refuse("its sandbox could not be built (%w); check the limits on open files and memory", err)
		}
		plan.protection = p.sandbox.protection()
		if !rules.grants.exposes(withhold(plan.protection)) {
			return rules, nil
		}
		_ = rules.file.Close()
	}
	return nil, refuse("the files that its sandbox protects keep changing; try again")
}

// knownPaths returns the paths that the program is known to need, and the folders above them.
func (p *Process) knownPaths(plan *plan) []string {
	paths := []string{program(p.cmd), p.cmd.Dir, absolute(p.cmd.Dir, variable(p.cmd, "HOME"))}
	for _, arg := range p.cmd.Args[1:] {
		paths = append(paths, absolute(p.cmd.Dir, arg))
	}
	paths = realPaths(paths, plan.steps)
	paths = append(paths, allAncestors(paths)...)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// launch starts the launcher in the command's place, and returns once that has become the program.
// The launcher waits for its order, so the reaper knows of it before the program can start anything.
func (p *Process) launch(rules *os.File, noNetwork bool) error {
	cmd := p.cmd
	order := launchOrder{Path: cmd.Path, Args: cmd.Args, Env: cmd.Environ(), NoNetwork: noNetwork}
	orderIn, orderOut, err := os.Pipe()
	if err != nil {
		return err
	}
	defer orderOut.Close()
	reportIn, reportOut, err := os.Pipe()
	if err != nil {
		return errors.Join(err, orderIn.Close())
	}
	defer reportIn.Close()
	cmd.Path = ownProgram
	cmd.Args = []string{helperName, launcherRole}
	cmd.Env = []string{}
	cmd.ExtraFiles = []*os.File{orderIn, reportOut, rules}
	err = p.startDirectly()
	_ = orderIn.Close()
	_ = reportOut.Close()
	if err != nil {
		return err
	}
	sendErr := gob.NewEncoder(orderOut).Encode(order)
	report, readErr := io.ReadAll(reportIn)
	if sendErr == nil && readErr == nil && len(report) == 0 {
		return nil
	}
	p.Kill()
	_ = p.Wait()
	if len(report) > 0 {
		return errors.New(string(report))
	}
	return fmt.Errorf("its launcher ended early: %w", errors.Join(sendErr, readErr))
}

// waitFor waits for cmd. It calls ended while the dead process still holds its id, so that no other group can have that id.
func waitFor(cmd *exec.Cmd, ended func()) error {
	var info unix.Siginfo
	for {
		err := unix.Waitid(unix.P_PID, cmd.Process.Pid, &info, unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			break
		}
	}
	ended()
	return cmd.Wait()
}
