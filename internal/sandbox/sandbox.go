// Package sandbox starts local programs so that they cannot reach the paths that it is told to
// protect, and do not outlive this process. It uses Landlock on Linux and sandbox-exec on macOS.
// It must not know what the programs are for, or why a path is protected.
//
// A program that uses it calls [RunHelper] first in main, because it starts copies of itself.
package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"sync"
	"time"
)

// Protected lists the absolute paths that programs are kept from. A folder covers all that is in it.
// A path need not exist, and may lead through symbolic links, which are then kept from changing too.
type Protected struct {
	// Secret paths can be neither read nor changed.
	Secret []string
	// ReadOnly paths can be read, but not changed, replaced, renamed or removed.
	ReadOnly []string
}

// Add adds the paths of another list.
func (p *Protected) Add(other Protected) {
	p.Secret = append(p.Secret, other.Secret...)
	p.ReadOnly = append(p.ReadOnly, other.ReadOnly...)
}

// Limits narrow what one program may reach. They never open a protected path.
type Limits struct {
	// Confined keeps the program to the absolute paths in Read and Write, and to what it needs in order to run.
	Confined    bool
	Read, Write []string
	// NoNetwork cuts it off from every network, loopback included.
	NoNetwork bool
}

// Support says what this system can enforce.
type Support struct {
	// Missing says why programs run with no sandbox at all, or is "".
	Missing string
	// Gaps says what an old kernel lets a sandboxed program do, or is "".
	Gaps string
}

// A Refusal says why a program was not started in its sandbox, and what to do about it.
type Refusal struct{ error }

func refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// recheckEvery is how often running programs are compared with the protected paths, which others can move or relink.
const recheckEvery = time.Second

// A Sandbox starts programs. It holds nothing until it starts the first, and must then be closed.
type Sandbox struct {
	// protected is nil in a Sandbox that enforces nothing.
	protected  func() Protected
	support    Support
	tempPlaces []string

	mu      sync.Mutex
	closed  chan struct{}
	running map[*Process]struct{}
	// tempRoot holds each program's temporary folder, unless it is "". It and the reaper are made for the first program.
	tempRoot string
	reaper   *reaper
}

// New returns a Sandbox that asks for the protected paths at each start, and now and then while programs run.
func New(protected func() Protected) *Sandbox {
	return &Sandbox{
		protected: protected, support: Supported(), tempPlaces: tempPlaces(),
		closed: make(chan struct{}), running: map[*Process]struct{}{},
	}
}

// None returns a Sandbox that protects nothing and needs no [RunHelper]. It refuses a program that has limits.
func None() *Sandbox {
	s := New(nil)
	s.support = Support{Missing: "this program was built without one"}
	return s
}

// Start starts cmd, which must have its Dir and Env set. Limits is nil for the default sandbox. Where the system
// has no sandbox, a program with nil limits runs without one, and any other is refused.
//
// Outdated is called, at most once, when the program should be replaced because its sandbox no longer fits the files.
// The caller calls [Process.Wait] in place of the Wait of cmd.
func (s *Sandbox) Start(cmd *exec.Cmd, limits *Limits, outdated func()) (*Process, error) {
	if cmd.Err != nil {
		return nil, cmd.Err
	}
	if limits != nil && s.support.Missing != "" {
		return nil, refuse("it has a `sandbox`, which cannot be enforced because %s; "+
			"run Gatehouse on a system that has one, or remove `sandbox` to run it unconfined", s.support.Missing)
	}
	p := &Process{sandbox: s, cmd: cmd, outdated: sync.OnceFunc(outdated)}
	if limits != nil {
		p.limits = *limits
	}
	if err := s.start(p); err != nil {
		removeTemp(p.temp)
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[p] = struct{}{}
	return p, nil
}

func (s *Sandbox) start(p *Process) error {
	if s.protected == nil {
		return p.startDirectly()
	}
	if err := s.prepare(); err != nil {
		return err
	}
	if s.support.Missing != "" {
		return p.startDirectly()
	}
	return p.startConfined()
}

// prepare makes what all programs share, unless that has been done.
func (s *Sandbox) prepare() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed() {
		return errors.New("the sandbox is closed")
	}
	if s.reaper != nil {
		return nil
	}
	if s.tempRoot == "" && s.support.Missing == "" {
		s.tempRoot = makeTempRoot(s.tempPlaces)
	}
	reaper, err := startReaper(s.tempRoot)
	if err != nil {
		return refuse("the process that would end it with Gatehouse could not be started (%w); check the limit on processes", err)
	}
	s.reaper = reaper
	go s.recheckUntilClosed()
	return nil
}

func (s *Sandbox) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

// protection returns the protected paths as they stand now. It may be called only after prepare.
func (s *Sandbox) protection() *protection {
	if s.tempRoot == "" {
		return resolveAll(s.protected())
	}
	return resolveAll(Protected{Secret: []string{s.tempRoot}}, s.protected())
}

// Recheck reports as outdated each running program that could reach a path which is protected now.
// Call it when a path has been added, before that path is relied on.
func (s *Sandbox) Recheck() {
	s.mu.Lock()
	running := slices.Collect(maps.Keys(s.running))
	s.mu.Unlock()
	if len(running) == 0 || s.support.Missing != "" {
		return
	}
	fits := fitTest(s.protection())
	for _, p := range running {
		if !fits(p.grants) {
			p.outdated()
		}
	}
}

func (s *Sandbox) recheckUntilClosed() {
	ticker := time.NewTicker(recheckEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.closed:
			return
		case <-ticker.C:
			s.Recheck()
		}
	}
}

// Close ends any program that is still running, and removes the temporary folders.
func (s *Sandbox) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed() {
		return
	}
	close(s.closed)
	s.reaper.close()
	removeTemp(s.tempRoot)
}
