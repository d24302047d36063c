package gatewaytest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// WebhookSecret is what a Receiver checks signatures with.
const WebhookSecret = "whsec_dGhlIGhhcm5lc3MncyB3ZWJob29rIHNlY3JldA=="

// A Receiver takes what `notify` posts. A signature that does not verify fails the test.
type Receiver struct {
	// URL has a path that stands for the secret in Slack's.
	URL string

	t      T
	mu     sync.Mutex
	posts  []Post
	refuse func(Post, http.ResponseWriter) bool
}

// A Post is one request to a Receiver. ID is its webhook-id, and is empty unless it was signed.
type Post struct {
	ID, Body string
	Taken    bool
}

// NewReceiver starts a receiver that takes everything.
func NewReceiver(t T) *Receiver {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(WebhookSecret)
	Check(t, err)
	r := &Receiver{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return // the gateway was killed
		}
		post := Post{ID: req.Header.Get("webhook-id"), Body: string(body)}
		if err := verifier.Verify(body, req.Header); post.ID != "" && err != nil {
			t.Errorf("%s: %v", post.ID, err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		defer func() { r.posts = append(r.posts, post) }()
		post.Taken = r.refuse == nil || !r.refuse(post, w)
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL + "/services/the-secret-path"
	return r
}

// Refuse lets f answer in the receiver's place, and report whether it did. Nil takes it away.
func (r *Receiver) Refuse(f func(Post, http.ResponseWriter) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse = f
}

// Posts returns the requests so far that were taken, or those that were not.
func (r *Receiver) Posts(taken bool) []Post {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.posts), func(p Post) bool { return p.Taken != taken })
}

// Takes waits until a request that holds all the parts has been taken, and returns it.
func (r *Receiver) Takes(parts ...string) (found Post) {
	r.t.Helper()
	Eventually(r.t, "a post with "+strings.Join(parts, " and "), func() bool {
		for _, found = range r.Posts(true) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(found.Body, part) }) {
				return true
			}
		}
		return false
	})
	return found
}
