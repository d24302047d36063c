package sandbox

import "os"

const sandboxExec = "/usr/bin/sandbox-exec"

// Supported says what this system can enforce.
func Supported() Support {
	if _, err := os.Stat(sandboxExec); err != nil {
		return Support{Missing: "this Mac has no " + sandboxExec}
	}
	return Support{}
}

// startPlanned starts the program through sandbox-exec, which becomes the program.
func (p *Process) startPlanned(plan *plan) error {
	p.grants = &grants{plan.protection}
	p.cmd.Args = append([]string{sandboxExec, "-p", seatbeltProfile(plan), program(p.cmd)}, p.cmd.Args[1:]...)
	p.cmd.Path = sandboxExec
	return p.startDirectly()
}
