package gateway

import (
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	// linesPerMinute is how often one message is logged in a minute.
	linesPerMinute = 60
	// maxLogText bounds each text in a line of the log, which may quote a caller or a downstream.
	maxLogText = 4 << 10
)

// A logLimit keeps a fault that a client can cause again and again from filling the disk that the log goes to.
// It is a zerolog.Hook. The next line with the same message says how many were left out.
type logLimit struct {
	mu     sync.Mutex
	minute time.Time
	// seen counts this minute's lines by message, and leftOut those that nothing has reported yet.
	seen, leftOut map[string]int
}

func newLogLimit() *logLimit { return &logLimit{seen: map[string]int{}, leftOut: map[string]int{}} }

func (l *logLimit) Run(line *zerolog.Event, level zerolog.Level, message string) {
	switch level {
	case zerolog.DebugLevel, zerolog.InfoLevel:
		return
	case zerolog.NoLevel: // These come from net/http, and each has the client's address in its message.
		message = ""
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.minute) >= time.Minute {
		l.minute = time.Now()
		clear(l.seen)
	}
	l.seen[message]++
	switch {
	case l.seen[message] > linesPerMinute:
		l.leftOut[message]++
		line.Discard()
	case l.leftOut[message] > 0:
		line.Int("lines_left_out", l.leftOut[message])
		delete(l.leftOut, message)
	}
}
