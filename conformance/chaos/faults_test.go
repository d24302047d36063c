package chaos

import (
	"fmt"
	"os/exec"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// kill is kill -9, and a new start.
func kill(g *harness.Gateway) {
	g.Kill()
	g.Start()
}

// spoil does to a link each thing that a network does, n times.
func (r *rig) spoil(n int, name string, link *proxy) {
	r.t.Helper()
	r.strike(n, "cut the connections to "+name, link.cut)
	r.strike(n, "lose the replies of "+name, func() {
		link.deaf.Store(true)
		r.pause(200 * time.Millisecond)
		link.deaf.Store(false)
		link.cut()
	})
	r.strike(n, "make "+name+" unreachable", func() {
		link.down.Store(true)
		link.cut()
		r.pause(300 * time.Millisecond)
		link.down.Store(false)
	})
	r.strike(n, "delay "+name, func() {
		link.delay.Store(int64(upTo(r.dice, callTimeout*3/2)))
		r.pause(200 * time.Millisecond)
		link.delay.Store(0)
	})
}

// fillDisk makes a process's writes fail, some of them half done, and returns once a call has been refused for it.
func (r *rig) fillDisk(p *testenv.Process) {
	r.t.Helper()
	before := r.load.unstored.Load()
	r.limitFiles(p, fmt.Sprint(r.dice.IntN(256<<10)))
	gatewaytest.Eventually(r.t, "a call to be refused for the full disk", func() bool { return r.load.unstored.Load() > before })
	r.pause(300 * time.Millisecond)
}

// limitFiles sets the size past which a process can write no file.
func (r *rig) limitFiles(p *testenv.Process, size string) {
	r.t.Helper()
	if output, err := exec.Command("prlimit", "--pid", fmt.Sprint(p.PID()), "--fsize="+size+":").CombinedOutput(); err != nil {
		r.t.Fatalf("prlimit: %v: %s", err, output)
	}
}

func (r *rig) needs(program string) {
	r.t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		testenv.Missing(r.t, program)
	}
}
