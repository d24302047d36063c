package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"
)

// ErrTooLarge means that one line or event is longer than the limit.
var ErrTooLarge = errors.New("message too large")

// A TooLargeError is ErrTooLarge with the start of the message, which shows what kind it is.
type TooLargeError struct{ Start []byte }

// StartSize is how much of a message shows its kind.
const StartSize = 256

func (*TooLargeError) Error() string { return ErrTooLarge.Error() }
func (*TooLargeError) Unwrap() error { return ErrTooLarge }

// ReadLine appends the next line to dst, without its ending. A line that the
// stream cuts off is returned together with the error.
func ReadLine(r *bufio.Reader, dst []byte, limit int64) ([]byte, error) {
	start := len(dst)
	for {
		part, err := r.ReadSlice('\n')
		if int64(len(dst)+len(part)) > limit {
			return nil, &TooLargeError{Start: slices.Concat(dst[:min(len(dst), StartSize)], part[:min(len(part), StartSize)])}
		}
		need := len(dst) + len(part)
		if need > cap(dst) {
			dst = append(make([]byte, 0, max(need, 2*cap(dst))), dst...)
		}
		dst = append(dst, part...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return dst[:start+len(bytes.TrimRight(dst[start:], "\r\n"))], err
		}
	}
}

// Events reads a stream of server-sent events (HTML Standard, section 9.2.6, "Interpreting an event stream").
type Events struct {
	Source *bufio.Reader
	// Limit bounds one event, in bytes.
	Limit int64
	// LastID and Retry are the latest id and retry fields, for resuming the stream.
	LastID string
	Retry  time.Duration
	// Read counts the bytes of all lines so far.
	Read int64
	// Budget, if not zero, ends the stream with ErrEndless once Read passes it.
	Budget int64
}

// ErrEndless means that a stream used up its budget.
var ErrEndless = errors.New("the stream does not end")

// Next returns the next event that has data. The data is the caller's to keep.
func (e *Events) Next() (name string, data []byte, err error) {
	for {
		field := e.readFieldName()
		var value []byte
		if field == "data" {
			data, err = e.appendData(data)
		} else {
			value, err = ReadLine(e.Source, nil, e.Limit)
		}
		e.Read += int64(len(field)+len(value)) + 1
		if e.Budget > 0 && e.Read > e.Budget {
			return "", nil, ErrEndless
		}
		blankLine := field == "" && len(value) == 0
		switch {
		case errors.Is(err, io.EOF) && len(data) > 0:
			return name, data, nil // Some servers leave out the last blank line.
		case err != nil:
			return "", nil, err
		case blankLine && len(data) > 0:
			return name, data, nil
		case blankLine:
			name = ""
		case field == "event":
			name = string(value)
		case field == "id":
			e.LastID = string(value)
		case field == "retry":
			ms, err := strconv.ParseUint(string(value), 10, 31)
			if err == nil {
				e.Retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
}

// appendData adds the rest of the line to an event's data.
func (e *Events) appendData(data []byte) ([]byte, error) {
	if len(data) > 0 {
		data = append(data, '\n')
	}
	before := len(data)
	data, err := ReadLine(e.Source, data, e.Limit)
	e.Read += int64(len(data) - before)
	return data, err
}

// readFieldName consumes the line's field name, so that the value can be read straight to where
// it is kept. For a blank line, a comment or an unknown field it consumes nothing, and returns "".
func (e *Events) readFieldName() string {
	// Peeking further than needed would wait for bytes that the server may not send yet.
	first, _ := e.Source.Peek(1)
	if len(first) == 0 {
		return ""
	}
	for _, prefix := range [...]string{"data:", "event:", "id:", "retry:"} {
		if prefix[0] != first[0] {
			continue
		}
		head, _ := e.Source.Peek(len(prefix) + 1)
		if len(head) <= len(prefix) || string(head[:len(prefix)]) != prefix {
			return ""
		}
		skip := len(prefix)
		if head[skip] == ' ' {
			skip++
		}
		_, _ = e.Source.Discard(skip)
		return prefix[:len(prefix)-1]
	}
	return ""
}

// OneLine turns the line breaks in JSON text into spaces, in place. They can
// only be white space there, and both event streams and stdio end a message at one.
func OneLine(text []byte) []byte {
	for _, ending := range [...]byte{'\n', '\r'} {
		for rest := text; ; {
			i := bytes.IndexByte(rest, ending)
			if i < 0 {
				break
			}
			rest[i] = ' '
			rest = rest[i+1:]
		}
	}
	return text
}
