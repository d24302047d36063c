// Package clientconfig reads the MCP servers in a configuration file of a client such as Claude, Cursor or VS Code,
// and turns each into a manifest entry, the limits on its tools, and the secrets that must stay out of it.
// It starts nothing, contacts nothing, and knows nothing of accounts. No message quotes a value.
package clientconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"gatehouse/policy/manifest"
)

// MaxSize bounds a file in bytes, and MaxServers the servers in it. Claude Code keeps much else in its file.
const (
	MaxSize    = 64 << 20
	MaxServers = 500
)

// A Server is one entry of the file.
type Server struct {
	Name string
	Line int
	// Skipped is why the server cannot be taken, or nil. The fields below are then empty.
	Skipped error
	// Entry lacks a slug and rules.
	Entry manifest.Entry
	// Tools is how the client narrows the server's tools.
	Tools Filter
	// Secrets together make the connector's credential.
	Secrets []Secret
	// Copied names the environment variables whose present values are written in Entry.
	Copied []string
}

// ErrItself is why an entry that points at Gatehouse is skipped.
var ErrItself = errors.New("it is Gatehouse itself")

// Options say where the servers are going.
type Options struct {
	// Dir is the manifest's folder, as an absolute path.
	Dir string
	// Gatehouse is the origin of the server that the manifest is for.
	Gatehouse string
}

// A section is one map of servers, with what applies to them all.
type section struct {
	servers   []hujson.ObjectMember
	workspace string
	inputs    []input
	settings  []settings
}

// Read returns the servers in a file's text, in order. The path says which workspace the file belongs to, and
// is named in errors.
func Read(path string, text []byte, opts Options) ([]Server, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB; copy its servers into a file of their own", path, MaxSize>>20)
	}
	root, err := hujson.Parse(append(slices.Clip(text), '\n')) // A comment on the last line needs its line ended.
	if err != nil {
		return nil, malformed(path, text, err)
	}
	root.Standardize()
	sections := sectionsOf(root, path)
	count := 0
	for _, s := range sections {
		count += len(s.servers)
	}
	switch {
	case count == 0:
		return nil, fmt.Errorf(`%s names no MCP servers; they belong in an object by name, `+
			`as in {"mcpServers": {"NAME": {"url": "…"}}}, or under "servers"`, path)
	case count > MaxServers:
		return nil, fmt.Errorf("%s names more than %d servers; split it", path, MaxServers)
	}
	var servers []Server
	for _, s := range sections {
		for i, m := range s.servers {
			server := s.read(i, opts)
			server.Name = nameOf(m)
			server.Line = 1 + bytes.Count(text[:m.Name.StartOffset], []byte("\n"))
			servers = append(servers, server)
		}
	}
	return servers, nil
}

// malformed words a syntax error by its place alone, since the parser's own text may quote a secret.
func malformed(path string, text []byte, err error) error {
	var line, column int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // A test checks that the library keeps this form.
	fix := "look for a missing comma, colon, quote or bracket there"
	_, cause, _ := strings.Cut(err.Error(), fmt.Sprintf("column %d: ", column))
	switch {
	case strings.HasPrefix(cause, "invalid literal"):
		fix = `put text in straight double quotes, on one line, and write each \ as \\`
	case strings.HasSuffix(cause, "unexpected EOF"):
		last := 1 + bytes.Count(bytes.TrimRight(text, " \t\r\n"), []byte("\n"))
		return fmt.Errorf("%s:%d: this is not valid JSON: it is empty or ends too soon; close each quote, bracket and comment", path, last)
	}
	return fmt.Errorf("%s:%d: this is not valid JSON at column %d: %s", path, line, column, fix)
}

// sectionsOf finds the servers at the top of a file, in VS Code's settings, and in Claude Code's projects.
func sectionsOf(root hujson.Value, path string) []section {
	var sections []section
	add := func(in hujson.Value, workspace string) {
		s := section{workspace: workspace, servers: slices.Concat(members(member(in, "mcpServers")), members(member(in, "servers")))}
		// An input that cannot be read counts as one with no default.
		_ = decode(member(in, "inputs"), &s.inputs)
		if len(s.servers) > 0 {
			s.settings = append(settingsBeside(path, workspace), settings{Value: root}, settings{Value: in})
			sections = append(sections, s)
		}
	}
	add(root, workspaceOf(path))
	add(member(root, "mcp"), workspaceOf(path))
	for _, project := range members(member(root, "projects")) {
		add(project.Value, nameOf(project))
	}
	return sections
}

// workspaceOf returns the project that a file belongs to, or "" for a person's own file.
func workspaceOf(path string) string {
	path, _ = filepath.Abs(path)
	dir := filepath.Dir(path)
	home, _ := os.UserHomeDir()
	switch {
	case filepath.Base(path) == ".mcp.json":
		return dir
	case slices.Contains([]string{".vscode", ".cursor"}, filepath.Base(dir)) && filepath.Dir(dir) != home:
		return filepath.Dir(dir)
	}
	return ""
}

func members(v hujson.Value) []hujson.ObjectMember {
	if object, ok := v.Value.(*hujson.Object); ok {
		return object.Members
	}
	return nil
}

// member returns the last member of this name, as the clients take it, or null.
func member(v hujson.Value, name string) hujson.Value {
	for _, m := range slices.Backward(members(v)) {
		if nameOf(m) == name {
			return m.Value
		}
	}
	return hujson.Value{Value: hujson.Literal("null")}
}

func nameOf(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

func decode(v hujson.Value, into any) error {
	return json.Unmarshal(v.Pack(), into, jsontext.AllowDuplicateNames(true))
}

// A definition is a server as the clients write it.
type definition struct {
	Type          string           `json:"type"`
	URL           string           `json:"url"`
	HTTPURL       string           `json:"httpUrl"`   // Gemini CLI's
	ServerURL     string           `json:"serverUrl"` // Windsurf's
	Headers       map[string]*word `json:"headers"`
	HeadersHelper string           `json:"headersHelper"`
	Command       string           `json:"command"`
	Args          []word           `json:"args"`
	Env           map[string]*word `json:"env"`
	EnvFile       string           `json:"envFile"`
	Cwd           string           `json:"cwd"`
	Sandboxed     bool             `json:"sandboxEnabled"`
	Disabled      bool             `json:"disabled"`
	Enabled       *bool            `json:"enabled"`
	// OAuth is Claude Code's and VS Code's, and Auth is Cursor's.
	OAuth client `json:"oauth"`
	Auth  client `json:"auth"`
}

// A word is text, which people also write as a number or a boolean.
type word string

func (w *word) UnmarshalJSON(raw []byte) error {
	if strings.ContainsRune("0tf", rune(jsontext.Value(raw).Kind())) {
		*w = word(raw)
		return nil
	}
	return json.Unmarshal(raw, (*string)(w))
}

// texts drops the nulls, by which VS Code unsets a variable.
func texts(words map[string]*word) map[string]string {
	all := map[string]string{}
	for name, w := range words {
		if w != nil {
			all[name] = string(*w)
		}
	}
	return all
}

// read converts the section's i-th server.
func (s section) read(i int, opts Options) Server {
	name := nameOf(s.servers[i])
	c := &conversion{Options: opts, section: s, name: name, Server: Server{Entry: manifest.Entry{Provider: "mcp"}}}
	var d definition
	err := decode(s.servers[i].Value, &d)
	d.URL = cmp.Or(d.HTTPURL, d.URL, d.ServerURL)
	c.written = d
	switch {
	case slices.ContainsFunc(s.servers[i+1:], func(m hujson.ObjectMember) bool { return nameOf(m) == name }):
		c.skip("a later entry has the same name, and takes its place")
	case err != nil:
		c.skip("%s has the wrong form; args is a list of texts, env and headers are objects of texts", faultyKey(err))
	case d.Disabled, d.Enabled != nil && !*d.Enabled:
		c.skip("it is disabled; enable it in the file to import it")
	case d.HeadersHelper != "":
		c.skip("its headers come from a command (headersHelper), which Gatehouse does not run; write them under headers")
	case d.Sandboxed:
		c.skip("it runs in VS Code's sandbox, and would not under Gatehouse; remove sandboxEnabled to accept that")
	case d.URL != "" && (d.Command == "" || (d.Type != "" && d.Type != "stdio")):
		c.convertRemote(d.URL, d.Type, texts(d.Headers))
		c.oauthClient(cmp.Or(d.OAuth.orNil(), d.Auth.orNil()))
	case d.Command != "":
		c.convertLocal(d)
	default:
		c.skip("it has neither a url nor a command; give it one")
	}
	c.readFilter(s.servers[i].Value)
	for _, one := range s.settings {
		c.applySettings(one)
	}
	if c.Skipped != nil {
		return Server{Skipped: c.Skipped}
	}
	return c.Server
}

// faultyKey names the key of a server at which decoding failed.
func faultyKey(err error) string {
	if fault, ok := errors.AsType[*json.SemanticError](err); ok {
		for key := range fault.JSONPointer.Tokens() {
			return key
		}
	}
	return "the entry"
}

// A conversion turns one server into a manifest entry. It goes on after a problem, and keeps the first one.
type conversion struct {
	Server
	Options
	section
	name    string
	written definition
}

// skip records why the server cannot be imported, unless there is a reason already.
func (c *conversion) skip(format string, args ...any) {
	if c.Skipped == nil {
		c.Skipped = fmt.Errorf(format, args...)
	}
}
