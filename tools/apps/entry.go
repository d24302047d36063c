package apps

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/visible"
)

const (
	maxName = 200 // as in the registry's schema
	maxText = 500
	maxURL  = 2000
)

var (
	namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9.-]*/[a-zA-Z0-9._-]+$`) })
	// A host that ends in a word is not an IP address in any spelling.
	hostPattern     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([a-z0-9_-]+\.)+([a-z][a-z0-9-]*)$`) })
	variablePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{[^{}]*\}`) })
)

// IsRegistryName reports whether name has the form of a name in a registry, such as io.github.ada/weather.
func IsRegistryName(name string) bool { return len(name) <= maxName && namePattern().MatchString(name) }

// An entry is one version of a server, as the registry describes it.
type entry struct {
	Server struct {
		Name        string   `json:"name"`
		Title       string   `json:"title"`
		Description string   `json:"description"`
		Version     string   `json:"version"`
		Remotes     []remote `json:"remotes"`
	} `json:"server"`
	Meta struct {
		Official struct {
			Status        string `json:"status"`
			StatusMessage string `json:"statusMessage"`
			PublishedAt   string `json:"publishedAt"`
			UpdatedAt     string `json:"updatedAt"`
			IsLatest      *bool  `json:"isLatest"`
		} `json:"io.modelcontextprotocol.registry/official"`
	} `json:"_meta"`
}

type remote struct {
	Type      string           `json:"type"`
	URL       string           `json:"url"`
	Variables map[string]input `json:"variables"`
	Headers   []input          `json:"headers"`
}

// An input is a header, or a variable that stands in {braces} in a URL or a header.
type input struct {
	Name       string `json:"name"`
	Value      string `json:"value"`
	Default    string `json:"default"`
	IsRequired bool   `json:"isRequired"`
	IsSecret   bool   `json:"isSecret"`
}

func (e *entry) deleted() bool { return e.Meta.Official.Status == "deleted" }

func (e *entry) superseded() bool {
	return e.Meta.Official.IsLatest != nil && !*e.Meta.Official.IsLatest
}

// app describes the entry's best remote, or says why it has none. No text in an App holds a hidden character.
func (e *entry) app(source string) (App, error) {
	switch {
	case !IsRegistryName(e.Server.Name):
		return App{}, errors.New("its name is not of the form PUBLISHER/NAME")
	case e.deleted():
		return App{}, errors.New("it was deleted from the registry")
	case len(e.Server.Remotes) == 0:
		return App{}, errors.New("it has no remote address, and is only a package to install")
	}
	var usable []App
	for _, r := range e.Server.Remotes {
		if a, ok := r.app(); ok {
			usable = append(usable, a)
		}
	}
	if len(usable) == 0 {
		return App{}, errors.New("it has no public https address")
	}
	// One that is ready to add comes first, and then http before sse.
	a := slices.MinFunc(usable, func(a, b App) int {
		return cmp.Or(cmp.Compare(len(a.Needs), len(b.Needs)), cmp.Compare(a.Transport, b.Transport))
	})
	official := e.Meta.Official
	a.Name = e.Server.Name
	a.Source = source
	a.ThirdParty = true
	a.Title = plain(e.Server.Title)
	a.Description = plain(e.Server.Description)
	a.Version = plain(e.Server.Version)
	if changed, err := time.Parse(time.RFC3339, cmp.Or(official.UpdatedAt, official.PublishedAt)); err == nil {
		a.Date = changed.UTC().Format(time.DateOnly)
	}
	a.Deprecated = official.Status == "deprecated"
	if a.Deprecated {
		a.Note = strings.TrimSpace("Its publisher has deprecated it. " + plain(official.StatusMessage))
	}
	return a, nil
}

func (r remote) app() (a App, ok bool) {
	switch r.Type {
	case "streamable-http":
		a.Transport = "http"
	case "sse":
		a.Transport = "sse"
	default:
		return App{}, false
	}
	var needs []string
	a.URL = variablePattern().ReplaceAllStringFunc(r.URL, func(braced string) string {
		v := r.Variables[strings.Trim(braced, "{}")]
		if value := cmp.Or(v.Value, v.Default); value != "" && !v.IsSecret {
			return value
		}
		return braced
	})
	for _, braced := range variablePattern().FindAllString(a.URL, -1) {
		needs = append(needs, braced+" in its address")
	}
	a.SignIn = Unknown
	for _, h := range r.Headers {
		if !h.IsRequired {
			continue
		}
		if header, prefix, ok := h.credential(); ok && a.SignIn == Unknown {
			a.SignIn = Token
			a.Header = header
			a.Prefix = prefix
		} else {
			needs = append(needs, fmt.Sprintf("the header %s", h.Name))
		}
	}
	a.Needs = plain(strings.Join(needs, " and "))
	return a, isPublicHTTPS(a.URL)
}

// credential says where a token goes, if the header is one that holds a token and at most a prefix.
func (h input) credential() (header, prefix string, ok bool) {
	authorization := strings.EqualFold(h.Name, "Authorization")
	prefix, variable, _ := strings.Cut(h.Value, "{")
	endsInToken := h.Value == "" || variable != "" && strings.Index(variable, "}") == len(variable)-1
	switch {
	case !h.IsSecret && !authorization,
		!endsInToken,
		!httpguts.ValidHeaderFieldName(h.Name),
		len(h.Name+prefix) > maxText,
		visible.Text(prefix) != prefix:
		return "", "", false
	case authorization && (h.Value == "" || prefix == "Bearer "):
		return "", "", true
	}
	return h.Name, prefix, true
}

// isPublicHTTPS judges an address by its text alone. What its host resolves to is for the guarded client to check.
func isPublicHTTPS(address string) bool {
	u, err := url.Parse(variablePattern().ReplaceAllString(address, "x"))
	if err != nil || u.Scheme != "https" || u.User != nil || len(address) > maxURL || visible.Text(address) != address {
		return false
	}
	labels := hostPattern().FindStringSubmatch(strings.ToLower(u.Hostname()))
	private := []string{"arpa", "corp", "home", "internal", "intranet", "lan", "local", "localdomain", "localhost", "svc"}
	return labels != nil && !slices.Contains(private, labels[2])
}

// plain makes a publisher's text one short line that cannot control a terminal.
func plain(text string) string {
	return visible.Text(rawjson.Cut(strings.Join(strings.Fields(text), " "), maxText))
}
