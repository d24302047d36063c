package demo

import (
	"fmt"
	"io"

	"gatehouse/internal/visible"
)

// A Screen is where the demo tells its story.
type Screen struct {
	Out    io.Writer
	Colour bool
}

// A style is an ANSI graphic rendition.
type style int

const (
	bold   style = 1
	dim    style = 2
	red    style = 31
	green  style = 32
	yellow style = 33
)

func (s Screen) paint(in style, text string) string {
	if !s.Colour {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", in, text)
}

func (s Screen) say(format string, args ...any) { _, _ = fmt.Fprintf(s.Out, format+"\n", args...) }

// Details are what a newcomer needs to use the demo.
type Details struct {
	URL, MCPURL, Email, Password string
	// ManifestPath is a file, and AuditCommand a line for a shell.
	ManifestPath, AuditCommand string
}

// Welcome prints the details.
func (s Screen) Welcome(d Details) {
	row := func(label, value string) { s.say("  %s %s", s.paint(dim, fmt.Sprintf("%-12s", label)), value) }
	s.say("\n%s  The real gateway, in front of a pretend help desk, payroll and web.\n", s.paint(bold, "Gatehouse demo"))
	row("Sign in", d.URL)
	row("Email", s.paint(bold, d.Email))
	row("Password", s.paint(bold, d.Password))
	s.say("")
	row("Claude Code", "claude mcp add --transport http gatehouse "+d.MCPURL)
	row("Cursor", "add this to ~/.cursor/mcp.json")
	row("", fmt.Sprintf(`{"mcpServers": {"gatehouse": {"url": %q}}}`, d.MCPURL))
	s.say("")
	row("Rules", d.ManifestPath)
	row("Audit log", "run this in another terminal")
	row("", d.AuditCommand)
}

// Farewell says that the demo goes on serving.
func (s Screen) Farewell() {
	s.say("\nStill serving: connect your own client, and ask it about the open tickets.")
	s.say("%s", s.paint(dim, "Ctrl-C stops the demo and removes its data."))
}

// call prints one line for what became of a call.
func (s Screen) call(in style, verdict, action, remark string) {
	s.say("  %s %-23s %s", s.paint(in, fmt.Sprintf("%-11s", verdict)), action, s.paint(dim, visible.Text(remark)))
}
