package gatewaytest

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A stage is a go-sdk server that uses every part of the protocol. It is steered
// through its own tools, so it behaves alike on every transport.
type stage struct {
	*mcp.Server
	mu        sync.Mutex
	cancelled []string
	// meeting joins two calls.
	meeting chan struct{}
}

// A Cue holds the arguments of a stage's tools.
type Cue struct {
	// Tag is repeated in whatever the call causes.
	Tag string `json:"tag,omitempty"`
	// Meet makes the call wait for a second one before it acts.
	Meet bool `json:"meet,omitzero"`
	// Text is what `say` writes as one line or event, with $ID for the request's id and $PAD for Pad bytes.
	Text string `json:"text,omitempty"`
	Pad  int    `json:"pad,omitzero"`
	// Flood repeats Text until the reader leaves, and Unended does so within one line.
	Flood   bool `json:"flood,omitzero"`
	Unended bool `json:"unended,omitzero"`
}

func (c Cue) String() string {
	text, _ := json.Marshal(c)
	return string(text)
}

// Tagged returns the arguments of a [Cue] that has only a tag.
func Tagged(tag string) string { return Cue{Tag: tag}.String() }

// say writes the cue's text between a transport's start and end of a message.
func (c Cue) say(w io.Writer, id, start, end string) {
	const floodBytes = 256 << 20
	text := strings.NewReplacer("$ID", id, "$PAD", strings.Repeat("x", c.Pad)).Replace(c.Text)
	if c.Unended {
		_, _ = io.WriteString(w, start)
	} else {
		text = start + text + end
	}
	for written := 0; written < floodBytes; written += len(text) {
		if _, err := io.WriteString(w, text); err != nil || !c.Flood && !c.Unended {
			return
		}
	}
}

// sayKey holds, in a connection's context, the function that writes to it past the SDK.
type sayKey struct{}

// newStage returns a server whose resources are under scheme://.
func newStage(scheme string, era Era) *stage {
	s := &stage{meeting: make(chan struct{})}
	s.Server = mcp.NewServer(&mcp.Implementation{Name: "stage", Version: "1"}, &mcp.ServerOptions{
		SupportedProtocolVersions: []string{string(era)},
		PageSize:                  4,
		SubscribeHandler:          func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler:        func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		CompletionHandler: func(_ context.Context, req *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			p := req.Params
			return &mcp.CompleteResult{
				Completion: mcp.CompletionResultDetails{Values: []string{p.Ref.Name + p.Ref.URI + " " + p.Argument.Value}},
			}, nil
		},
	})
	s.addContent(scheme, "doc")
	s.AddResourceTemplate(&mcp.ResourceTemplate{Name: "item", URITemplate: scheme + "://items/{id}"}, readResource)
	s.addTools(scheme)
	return s
}

// addContent adds a prompt and a resource.
func (s *stage) addContent(scheme, name string) {
	s.AddResource(&mcp.Resource{Name: name, URI: scheme + "://" + name}, readResource)
	s.AddPrompt(&mcp.Prompt{Name: name, Arguments: []*mcp.PromptArgument{{Name: "topic"}}},
		func(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			text := &mcp.TextContent{Text: name + " on " + req.Params.Arguments["topic"]}
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: text}}}, nil
		})
}

func readResource(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: req.Params.URI, Text: "text of " + req.Params.URI}}}, nil
}

// A cuedCall is one call of a stage's tool.
type cuedCall struct {
	*mcp.CallToolRequest
	Cue
}

// tool adds a write whose act gives a whole result, an error, or anything else to be answered as text.
func (s *stage) tool(name string, act func(context.Context, cuedCall) any) {
	s.AddTool(
		&mcp.Tool{Name: name, InputSchema: jsontext.Value(`{"type":"object"}`)},
		func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			call := cuedCall{CallToolRequest: req}
			if err := json.Unmarshal(req.Params.Arguments, &call.Cue); err != nil {
				return nil, err
			}
			if call.Meet && req.Params.RequestState == "" {
				select {
				case s.meeting <- struct{}{}:
				case <-s.meeting:
				case <-ctx.Done():
				}
			}
			switch answer := act(ctx, call).(type) {
			case *mcp.CallToolResult:
				return answer, nil
			case error:
				return nil, answer
			default:
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(answer)}}}, nil
			}
		},
	)
}

func (s *stage) addTools(scheme string) {
	echo := func(_ context.Context, c cuedCall) any { return string(c.Params.Arguments) }
	s.tool("echo", echo)
	s.tool("interview", interview)
	s.tool("report", report)
	s.tool("wait", s.wait)
	s.tool("cancelled", func(context.Context, cuedCall) any {
		s.mu.Lock()
		defer s.mu.Unlock()
		return strings.Join(s.cancelled, " ")
	})
	s.tool("touch", func(ctx context.Context, c cuedCall) any {
		return s.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: c.Tag})
	})
	s.tool("grow", func(_ context.Context, c cuedCall) any {
		s.tool(c.Tag, echo)
		s.addContent(scheme, c.Tag)
		return "grown"
	})
	s.tool("say", func(ctx context.Context, c cuedCall) any {
		ctx.Value(sayKey{}).(func(Cue, string))(c.Cue, fmt.Sprint(c.GetID().Raw()))
		if c.Tag == "" { // the text is all the answer that there is
			<-ctx.Done()
		}
		return c.Tag
	})
}

// addProcessTools adds the tools that make sense only in a process of the stage's own.
func (s *stage) addProcessTools() {
	s.tool("pid", func(context.Context, cuedCall) any { return os.Getpid() })
	s.tool("env", func(context.Context, cuedCall) any { return strings.Join(os.Environ(), "\n") })
	s.tool("die", func(_ context.Context, c cuedCall) any {
		fmt.Fprintln(os.Stderr, c.Tag)
		os.Exit(3)
		return nil
	})
	s.tool("spawn", func(context.Context, cuedCall) any {
		child := exec.Command("sleep", "300")
		child.Stdin = os.Stdin
		child.Stdout = os.Stdout
		child.Stderr = os.Stderr
		if err := child.Start(); err != nil {
			return err
		}
		return child.Process.Pid
	})
}

// interview elicits in one round, samples and lists roots in the next, and answers with all that it was told.
func interview(_ context.Context, c cuedCall) any {
	told := c.Params.RequestState
	for _, key := range slices.Sorted(maps.Keys(c.Params.InputResponses)) {
		answer, _ := json.Marshal(c.Params.InputResponses[key])
		told += " " + string(answer)
	}
	switch {
	case told == "":
		return &mcp.CallToolResult{RequestState: "told:", InputRequests: mcp.InputRequestMap{"name": &mcp.ElicitParams{
			Message: c.Tag, RequestedSchema: jsontext.Value(`{"type":"object","properties":{"name":{"type":"string"}}}`),
		}}}
	case c.Params.InputResponses["name"] != nil:
		return &mcp.CallToolResult{RequestState: told, InputRequests: mcp.InputRequestMap{
			"roots": &mcp.ListRootsParams{},
			"sample": &mcp.CreateMessageParams{
				MaxTokens: 9,
				Messages:  []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: c.Tag}}},
			},
		}}
	}
	return told
}

// report logs at three levels, and then reports progress.
func report(ctx context.Context, c cuedCall) any {
	for _, level := range []mcp.LoggingLevel{"debug", "warning", "error"} {
		if err := c.Session.Log(ctx, &mcp.LoggingMessageParams{Level: level, Data: c.Tag}); err != nil {
			return err
		}
	}
	return progress(ctx, c)
}

func progress(ctx context.Context, c cuedCall) error {
	return c.Session.NotifyProgress(
		ctx,
		&mcp.ProgressNotificationParams{ProgressToken: c.Params.GetProgressToken(), Progress: 1, Message: c.Tag},
	)
}

// wait reports progress and then waits to be cancelled.
func (s *stage) wait(ctx context.Context, c cuedCall) any {
	if err := progress(ctx, c); err != nil {
		return err
	}
	<-ctx.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelled = append(s.cancelled, c.Tag)
	return ctx.Err()
}
