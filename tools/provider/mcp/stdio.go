package mcp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"gatehouse/internal/memory"
	"gatehouse/internal/wire"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// stopPatience is how long a process gets to leave by itself, first after its
// input ends and then after it is asked to.
const stopPatience = time.Second

// A process is a stdio server.
type process struct {
	*pipeLink
	cmd        *exec.Cmd
	stdin      io.WriteCloser
	credential *tools.Credential
	// writing admits one writer at a time.
	writing chan struct{}
	// complaints holds the last lines of standard error.
	complaintsMu sync.Mutex
	complaints   []string
	// denial is the last line of it that sounds like a refusal by the sandbox. A stack trace often follows such a line.
	denial string
}

func startProcess(ctx context.Context, s *session) (link, error) {
	c := s.target.Connector
	credential, err := s.target.Credential.Credential(ctx)
	if err != nil {
		return nil, err
	}
	p := &process{pipeLink: newPipeLink(s), credential: credential, writing: make(chan struct{}, 1)}
	p.exited = make(chan struct{})
	p.write = p.writeLine
	p.shut = p.stop
	var secrets map[string]string
	if credential != nil {
		secrets = credential.Variables
	}
	args, err := filledArgs(c, s.target.Dir, secrets)
	if err != nil {
		return nil, err
	}
	p.cmd = exec.Command(c.Command, args...)
	p.cmd.Dir = c.WorkDir(s.target.Dir)
	p.cmd.Env = environment(c, secrets)
	stdin, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, outEnd := io.Pipe()
	stderr, errEnd := io.Pipe()
	p.cmd.Stdout = outEnd
	p.cmd.Stderr = errEnd
	// A child of the process may keep its output open after it has died.
	p.cmd.WaitDelay = stopPatience
	p.sandboxed, err = s.startSandboxed(p.cmd)
	if err != nil {
		_ = stdin.Close()
		return nil, err
	}
	p.stdin = stdin
	go p.reap(outEnd, errEnd)
	go p.attend(stdout, stderr)
	return p.pipeLink, nil
}

// environment is what a program needs to find its tools and its home, and none of
// Gatehouse's own secrets.
func environment(c *manifest.Connector, secrets map[string]string) []string {
	env := []string{}
	for _, name := range strings.Fields("PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL TZ TMPDIR " +
		"APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE") {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range manifest.FillEnv(c.Env, secrets) {
		env = append(env, name+"="+value)
	}
	for name, value := range secrets {
		env = append(env, name+"="+value)
	}
	return env
}

// reap waits for the process to die, and then ends its output and whatever it started.
func (p *process) reap(stdout, stderr io.Closer) {
	_ = p.sandboxed.Wait()
	close(p.exited)
	_ = stdout.Close()
	_ = stderr.Close()
}

// attend reads the process's output, and ends the link with the reason when that ends.
func (p *process) attend(stdout io.ReadCloser, stderr io.Reader) {
	heard := make(chan struct{})
	go func() {
		defer close(heard)
		p.readComplaints(stderr)
	}()
	lines := bufio.NewReaderSize(p.metered(stdout), 16<<10)
	for {
		line, err := wire.ReadLine(lines, nil, p.session.target.MaxResult)
		if errors.Is(err, wire.ErrTooLarge) || memory.Refused(err) {
			p.cutOff(tooLarge(p.session.target, err))
			break
		}
		if len(line) > 0 {
			p.deliver(p.credential.Blank(line))
		}
		if err != nil {
			break
		}
	}
	_ = stdout.Close()
	<-heard
	p.complaintsMu.Lock()
	defer p.complaintsMu.Unlock()
	if p.denial != "" && !slices.Contains(p.complaints, p.denial) {
		p.complaints = slices.Insert(p.complaints, 0, p.denial)
	}
	said := ""
	if len(p.complaints) > 0 {
		said = ", saying: " + strings.Join(p.complaints, " | ")
	}
	if advice := p.sandboxed.Explain(p.denial); advice != "" {
		said += ". " + strings.TrimSuffix(advice, ".")
	}
	p.end(tools.Fail(tools.Dropped, "its process ended (%s)%s", p.cmd.ProcessState, said))
}

func (p *process) readComplaints(stderr io.Reader) {
	const kept = 3
	for lines := bufio.NewReader(stderr); ; {
		line, err := wire.ReadLine(lines, nil, 64<<10)
		if text := tools.Excerpt([]byte(p.credential.BlankText(string(line)))); text != "" {
			p.session.provider.opts.Log.Debug().Str("connector", p.session.target.Connector.Slug).Str("stderr", text).Send()
			p.complaintsMu.Lock()
			p.complaints = append(p.complaints[max(len(p.complaints)-kept+1, 0):], text)
			if p.sandboxed.SoundsDenied(text) {
				p.denial = text
			}
			p.complaintsMu.Unlock()
		}
		if err != nil && !errors.Is(err, wire.ErrTooLarge) {
			return
		}
	}
}

func (p *process) writeLine(ctx context.Context, m *wire.Message) error {
	select {
	case p.writing <- struct{}{}:
		defer func() { <-p.writing }()
	case <-ctx.Done():
		return tools.Fail(tools.Refused, "its process is not reading its input")
	}
	// Half a line cannot be taken back, so a process that stops reading in the middle of one is ended.
	stuck := make(chan struct{})
	defer close(stuck)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-stuck:
		case <-time.After(stopPatience):
			_ = p.stdin.Close()
		}
	})()
	message := wire.OneLine(m.Append(nil))
	written, err := p.stdin.Write(append(message, '\n'))
	if err == nil {
		return nil
	}
	go p.stop()
	<-p.life.Done()
	if written >= len(message) { // many servers act on a whole message without its line ending
		return tools.Fail(tools.Dropped, "%s", context.Cause(p.life).Error())
	}
	return tools.Fail(tools.Refused, "%w: %s", errStale, context.Cause(p.life).Error())
}

// stop ends the process as MCP says: close its input, then ask, then insist.
func (p *process) stop() {
	_ = p.stdin.Close()
	for _, signal := range []func(){p.sandboxed.Terminate, p.sandboxed.Kill} {
		select {
		case <-p.exited:
			return
		case <-time.After(stopPatience):
			signal()
		}
	}
}
