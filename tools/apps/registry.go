package apps

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/egress"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
)

// OfficialRegistry is the address of the official MCP Registry.
const OfficialRegistry = "https://registry.modelcontextprotocol.io"

const (
	serversPath    = "/v0.1/servers"
	pageSize       = "100" // the most that the official registry gives
	maxReply       = 8 << 20
	requestTimeout = 20 * time.Second
)

// ErrNotFound means that a registry has no server of that name.
var ErrNotFound = errors.New("not found")

// errRefused means that the registry took a request for a wrong one, as it may an old cursor.
var errRefused = errors.New("refused")

// A Registry reads a service that follows the MCP Registry's API.
type Registry struct {
	address  string
	client   *http.Client
	cacheDir string
}

// NewRegistry returns the registry at address, which may be a private one. It keeps its copy in cacheDir.
func NewRegistry(address string, guard *egress.Guard, cacheDir string) (*Registry, error) {
	address = strings.TrimRight(address, "/")
	address = strings.TrimSuffix(strings.TrimSuffix(address, serversPath), "/v0.1")
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || strings.ContainsAny(address, "?#") {
		return nil, fmt.Errorf("a registry's address must be an http or https URL with no password or query, such as %s", OfficialRegistry)
	}
	// A declared host goes to a proxy by name, so this works where only the proxy can resolve it.
	return &Registry{address, guard.Client(egress.Scope{Declared: []string{address}}), cacheDir}, nil
}

// Lookup returns the app of that name, if it can be added as it is. It asks the
// registry and never the cache, so that an entry that was withdrawn is not added.
func (r *Registry) Lookup(ctx context.Context, name string) (App, error) {
	if !IsRegistryName(name) {
		return App{}, errkind.Errorf(ErrNotFound, "%q is not a name in a registry, such as io.github.ada/weather", name)
	}
	e, err := r.latest(ctx, name)
	if errors.Is(err, ErrNotFound) {
		return App{}, errkind.Errorf(ErrNotFound,
			"the registry at %s has no server named %s: look for it with `gatehouse connectors apps`", r.address, name)
	} else if err != nil {
		return App{}, err
	}
	a, err := e.app(r.address)
	switch {
	case err != nil:
		return App{}, fmt.Errorf("%s cannot be added: %w", name, err)
	case a.Needs != "":
		return App{}, fmt.Errorf("%s cannot be added by name, because it needs %s: add it by its address, %s, and fill that in", name,
			a.Needs, a.URL)
	}
	return a, nil
}

func (r *Registry) latest(ctx context.Context, name string) (*entry, error) {
	var e entry
	if _, err := r.get(ctx, "/"+url.PathEscape(name)+"/versions/latest", &e); err != nil {
		return nil, err
	}
	if e.Server.Name != name {
		return nil, r.errorf("answered with another server than %s", name)
	}
	return &e, nil
}

type page struct {
	entries []*entry
	next    string    // the cursor of the next page; empty on the last
	served  time.Time // by the registry's clock
}

func (r *Registry) page(ctx context.Context, query url.Values) (p page, err error) {
	var reply struct {
		Servers  jsontext.Value `json:"servers"`
		Metadata struct {
			NextCursor string `json:"nextCursor"`
		} `json:"metadata"`
	}
	query.Set("limit", pageSize)
	if p.served, err = r.get(ctx, "?"+query.Encode(), &reply); err != nil {
		return page{}, err
	}
	var servers []jsontext.Value
	if json.Unmarshal(reply.Servers, &servers, rawjson.Lenient()) != nil {
		return page{}, r.errorf("sent no list of servers: is that the address of an MCP registry?")
	}
	for _, raw := range servers {
		// One publisher's odd entry must not hide the others.
		if e := new(entry); json.Unmarshal(raw, e, rawjson.Lenient()) == nil {
			p.entries = append(p.entries, e)
		}
	}
	p.next = reply.Metadata.NextCursor
	return p, nil
}

// get decodes what is at rest, below the list of servers, and returns the time by the registry's clock.
func (r *Registry) get(ctx context.Context, rest string, into any) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.address+serversPath+rest, nil)
	if err != nil {
		return time.Time{}, r.unreachable(err)
	}
	req.Header.Set("Accept", "application/json")
	resp, err := egress.Follow(r.client, req)
	if err != nil {
		return time.Time{}, r.unreachable(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return time.Time{}, r.refusal(resp.StatusCode)
	}
	body, err := egress.ReadAll(resp.Body, resp.ContentLength, maxReply)
	if err != nil {
		return time.Time{}, r.errorf("sent a reply that could not be read: %w", err)
	}
	if json.Unmarshal(body, into, rawjson.Lenient()) != nil {
		return time.Time{}, r.errorf("did not answer with the JSON of an MCP registry")
	}
	if served, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		return served, nil
	}
	return time.Now(), nil
}

func (r *Registry) refusal(status int) error {
	err := r.errorf("answered %d %s", status, http.StatusText(status))
	switch status {
	case http.StatusNotFound:
		return errkind.Errorf(ErrNotFound, "%v", err)
	case http.StatusBadRequest, http.StatusGone, http.StatusUnprocessableEntity:
		return errkind.Errorf(errRefused, "%v", err)
	}
	return err
}

func (r *Registry) unreachable(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return r.errorf("did not answer in time")
	}
	return r.errorf("could not be reached: %w", egress.WithoutURL(err))
}

func (r *Registry) errorf(format string, args ...any) error {
	return fmt.Errorf("the registry at %s %w", r.address, fmt.Errorf(format, args...))
}
