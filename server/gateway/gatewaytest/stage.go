package gatewaytest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/testenv"
)

// A Stage is a connector whose server uses every part of the protocol. It has the prompt
// doc, the resource <slug>://doc, the template <slug>://items/{id}, and writes that take a [Cue]:
//
//	echo       answers with its arguments
//	interview  elicits, samples and lists roots, and answers with what it was told
//	report     logs at debug, warning and error, then reports progress
//	wait       reports progress and waits to be cancelled; `cancelled` lists those that were
//	touch      announces a change to the resource Tag
//	grow       adds a tool, a prompt and a resource named Tag
//	say        writes Text past the SDK; over stdio and SSE it then answers with Tag, if there is one
//	pid, env, die, spawn   over stdio only
type Stage struct {
	// Downstream is nil over stdio.
	*Downstream
	Slug, Transport string
	Era             Era

	handler atomic.Value
}

// stageVariable makes the test binary a stdio stage. It holds the slug and the era.
const stageVariable = "HARNESS_STAGE"

// Stages returns a stage for each transport in each era that has it.
func Stages(t T) []*Stage {
	t.Helper()
	return []*Stage{
		NewStage(t, "oldhttp", "http", Legacy), NewStage(t, "newhttp", "http", Modern), NewStage(t, "oldsse", "sse", Legacy),
		NewStage(t, "oldstdio", "stdio", Legacy), NewStage(t, "newstdio", "stdio", Modern),
	}
}

// NewStage returns a stage on "http", "sse" or "stdio".
func NewStage(t T, slug, transport string, era Era) *Stage {
	t.Helper()
	s := &Stage{Slug: slug, Transport: transport, Era: era}
	if transport == "stdio" {
		return s
	}
	s.Downstream = &Downstream{t: t, address: testenv.Address(t), scripts: map[string]Script{}}
	s.URL = "http://" + s.address + "/mcp"
	s.Downstream.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.handler.Load().(http.HandlerFunc)(w, r) })
	if transport == "http" {
		s.On("say", func(e *Exchange) {
			e.Writer.Header().Set("Content-Type", "text/event-stream")
			Decode[Cue](t, e.Args).say(e.Writer, e.ID, "data: ", "\n\n")
		})
	}
	s.begin()
	t.Cleanup(s.Stop)
	return s
}

// Restart drops every connection and session, and comes back in this era.
func (s *Stage) Restart(era Era) {
	s.Stop()
	s.Era = era
	s.begin()
}

func (s *Stage) begin() {
	server := newStage(s.Slug, s.Era).Server
	only := func(*http.Request) *mcp.Server { return server }
	if s.Transport == "sse" {
		s.handler.Store(sayable(mcp.NewSSEHandler(only, nil)))
	} else {
		options := &mcp.StreamableHTTPOptions{Stateless: s.Era == Modern, PropagateRequestCancellation: s.Era == Modern}
		s.handler.Store(http.HandlerFunc(mcp.NewStreamableHTTPHandler(only, options).ServeHTTP))
	}
	s.Start()
}

// Connector returns the stage's line in a manifest's connectors, with further "key: value" settings.
func (s *Stage) Connector(settings ...string) string {
	var where string
	if s.Transport == "stdio" {
		self, _ := os.Executable()
		where = fmt.Sprintf("command: %q, env: {%s: %s %s, GORACE: atexit_sleep_ms=0}", self, stageVariable, s.Slug, s.Era)
	} else {
		where = "url: " + s.URL
	}
	return fmt.Sprintf(
		"  - {slug: %s, provider: mcp, transport: %s, %s}\n",
		s.Slug,
		s.Transport,
		strings.Join(append(settings, where), ", "),
	)
}

// Tool returns the published name of one of the stage's tools or prompts.
func (s *Stage) Tool(name string) string { return s.Slug + "__" + name }

// serveStage serves a stage on standard input and output, and reports whether this process was started for that.
func serveStage() bool {
	slug, era, ok := strings.Cut(os.Getenv(stageVariable), " ")
	if !ok {
		return false
	}
	s := newStage(slug, Era(era))
	s.addProcessTools()
	say := func(c Cue, id string) { c.say(os.Stdout, id, "", "\n") }
	_ = s.Run(context.WithValue(context.Background(), sayKey{}, say), &mcp.StdioTransport{}) // it ends with its input
	return true
}

// sayable lets the say tool write to the event stream of an SSE session.
func sayable(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		stream := &sharedStream{ResponseWriter: w}
		defer stream.close()
		say := func(c Cue, id string) {
			c.say(stream, id, "event: message\ndata: ", "\n\n")
			stream.Flush()
		}
		next.ServeHTTP(stream, r.WithContext(context.WithValue(r.Context(), sayKey{}, say)))
	}
}

// A sharedStream is a response that several goroutines may write to, until it is closed.
type sharedStream struct {
	http.ResponseWriter
	mu     sync.Mutex
	closed bool
}

func (s *sharedStream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, io.ErrClosedPipe
	}
	return s.ResponseWriter.Write(p)
}

func (s *sharedStream) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		_ = http.NewResponseController(s.ResponseWriter).Flush()
	}
}

func (s *sharedStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}
