package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
)

// progressPause is the time between showings. Work that takes less shows nothing.
const progressPause = 500 * time.Millisecond

func progressFlag(cmd *cobra.Command) *bool {
	_, watching := terminalOf(os.Stderr)
	return cmd.Flags().Bool("progress", watching, "show progress on standard error, as is done on a terminal")
}

// A progress is a running count on standard error. As a Writer it counts lines.
type progress struct {
	out      io.Writer
	what     string
	terminal bool // where each showing replaces the last

	mu           sync.Mutex
	count        int64
	began, shown time.Time
}

func newProgress(cmd *cobra.Command, show bool, what string) *progress {
	now := time.Now()
	p := &progress{out: io.Discard, what: what, began: now, shown: now}
	if show {
		p.out = cmd.ErrOrStderr()
		_, p.terminal = terminalOf(p.out)
	}
	return p
}

func (p *progress) Write(text []byte) (int, error) {
	p.mu.Lock()
	count := p.count + int64(bytes.Count(text, []byte{'\n'}))
	p.mu.Unlock()
	p.reach(count)
	return len(text), nil
}

func (p *progress) reach(count int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count = count
	if time.Since(p.shown) < progressPause {
		return
	}
	p.shown = time.Now()
	layout := "%s %s, %s a second\n"
	if p.terminal {
		layout = "\r%s %s, %s a second\x1b[K"
	}
	fmt.Fprintf(p.out, layout, humanize.Comma(count), p.what, humanize.Comma(int64(float64(count)/p.shown.Sub(p.began).Seconds())))
}

// end clears the count from a terminal.
func (p *progress) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.terminal && p.shown != p.began {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
	p.out = io.Discard
}
