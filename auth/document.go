package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/egress"
	"gatehouse/internal/errkind"
)

const (
	maxDocument     = 16 << 10
	documentTimeout = 5 * time.Second
	maxDocuments    = 128

	// A document is kept for its max-age, within these bounds.
	minDocumentTTL = 5 * time.Minute
	maxDocumentTTL = time.Hour
)

// isDocumentURL reports whether a client id is the address of a client metadata
// document (draft-ietf-oauth-client-id-metadata-document).
func isDocumentURL(id string) bool { return strings.Contains(id, "://") }

// documentClient returns the client that the document at id describes. It is
// always a public client, whichever auth method the document prefers.
func (s *Service) documentClient(r *http.Request, id string) (*client, error) {
	if c := s.documents.get(id); c != nil {
		return c, nil
	}
	u, err := parseRedirect(id)
	if err != nil || u.Scheme != "https" || u.Path == "" ||
		slices.ContainsFunc(strings.Split(u.Path, "/"), func(segment string) bool { return segment == "." || segment == ".." }) {
		return nil, errkind.Errorf(
			errkind.ErrInvalid,
			"the client's id must be an https URL with a path, and no fragment, password or dot segments",
		)
	}
	if err := s.admit(s.limits.fetches, r); err != nil {
		return nil, err
	}
	c, ttl, err := s.fetchDocument(r.Context(), u, id)
	if err != nil {
		return nil, errkind.Errorf(errkind.ErrInvalid, "the client's metadata document at %s cannot be used: %v", id, err)
	}
	s.documents.put(id, c, ttl)
	return c, nil
}

func (s *Service) fetchDocument(ctx context.Context, u *url.URL, id string) (*client, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	req := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"Accept": {"application/json"}}}
	resp, err := s.opts.Fetch.Do(req.WithContext(ctx))
	if err != nil {
		// The cause could tell a stranger about the network that we are on.
		s.opts.Log.Warn().Err(err).Msg("a client metadata document could not be fetched")
		return nil, 0, fmt.Errorf("it must be on a public address and answer within %v; the server's log has the cause", documentTimeout)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, 0, fmt.Errorf("it answered with HTTP %d and must answer with 200", resp.StatusCode)
	}
	body, err := egress.ReadAll(resp.Body, resp.ContentLength, maxDocument)
	if err != nil {
		return nil, 0, fmt.Errorf("it must be %d KiB at most and arrive whole within %v", maxDocument>>10, documentTimeout)
	}
	var m clientMetadata
	switch err := json.Unmarshal(body, &m); {
	case err != nil:
		return nil, 0, errors.New("it is not a JSON object of client metadata")
	case m.ID != id:
		return nil, 0, errors.New("its client_id is not its own address")
	case len(m.RedirectURIs) == 0:
		return nil, 0, errors.New("it lists no redirect_uris")
	}
	return new(m.client()), documentTTL(resp.Header), nil
}

func documentTTL(h http.Header) time.Duration {
	for directive := range strings.SplitSeq(h.Get("Cache-Control"), ",") {
		if age, ok := strings.CutPrefix(strings.TrimSpace(directive), "max-age="); ok {
			seconds, _ := strconv.ParseInt(age, 10, 32) // a malformed age counts as none
			return min(max(time.Duration(seconds)*time.Second, minDocumentTTL), maxDocumentTTL)
		}
	}
	return minDocumentTTL
}

// documentCache holds good documents only. When full it drops any one.
type documentCache struct {
	mu      sync.Mutex
	entries map[string]cachedDocument
}

type cachedDocument struct {
	client  *client
	expires time.Time
}

func (d *documentCache) get(id string) *client {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.entries[id]; time.Now().Before(e.expires) {
		return e.client
	}
	return nil
}

func (d *documentCache) put(id string, c *client, ttl time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.entries == nil {
		d.entries = map[string]cachedDocument{}
	}
	for other := range d.entries {
		if len(d.entries) < maxDocuments {
			break
		}
		delete(d.entries, other)
	}
	// The id is cloned so that it does not keep the whole request's query alive.
	d.entries[strings.Clone(id)] = cachedDocument{c, time.Now().Add(ttl)}
}
