// Package spec fetches the documents that describe an API, by URL or by path,
// turns them into JSON, and lets a connector's accounts share one import. It
// knows nothing of what the documents mean, and never sends a credential.
package spec

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"gatehouse/internal/egress"
	"gatehouse/internal/weburl"
	"gatehouse/tools"
)

// locate turns a manifest's spec into a URL, whose scheme is "file" for a path.
func locate(t *tools.Target, ref string) (*url.URL, error) {
	if strings.Contains(ref, "://") {
		return url.Parse(ref)
	}
	if !filepath.IsAbs(ref) {
		ref = filepath.Join(t.Dir, ref)
	}
	path, err := filepath.Abs(ref)
	return &url.URL{Scheme: "file", Path: filepath.ToSlash(path)}, err
}

// Name is what messages call a document. It leaves out a URL's query, which may hold a key.
func Name(at *url.URL) string {
	if at.Scheme == "file" {
		return filepath.Base(at.Path)
	}
	return weburl.Origin(at) + at.Path
}

// A fetched document has no data if the server said that it is unchanged.
type fetched struct {
	data      []byte
	unchanged bool
	// at is where it came from, after any redirect.
	at   *url.URL
	etag string
}

func (f fetched) digest() [sha256.Size]byte { return sha256.Sum256(f.data) }

func fetch(ctx context.Context, t *tools.Target, at *url.URL, etag string, limit int64) (f fetched, err error) {
	if at.Scheme == "file" {
		path := filepath.FromSlash(at.Path)
		if t.Reading != nil {
			t.Reading(path)
		}
		f.at = at
		f.data, err = readFile(path, limit)
	} else {
		f, err = download(ctx, t.Client, at, etag, limit)
	}
	switch {
	case errors.Is(err, egress.ErrTooLarge):
		return f, Limit(fmt.Errorf("%s takes the spec past the limit of %s; raise --max-spec, or name a smaller one", Name(at),
			humanize.IBytes(uint64(t.MaxSpec))))
	case err != nil:
		return f, fmt.Errorf("reading %s: %w", Name(at), err)
	}
	return f, nil
}

func readFile(path string, limit int64) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no file %s", path)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > limit:
		return nil, egress.ErrTooLarge
	}
	return os.ReadFile(path)
}

// ErrHostDown marks a failure to fetch that says nothing of the document, and may pass.
var ErrHostDown = errors.New("its host did not serve it")

func download(ctx context.Context, client *http.Client, at *url.URL, etag string, limit int64) (fetched, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, at.String(), nil)
	if err != nil {
		return fetched{}, err
	}
	req.Header.Set("Accept", "application/json, application/yaml;q=0.9, */*;q=0.8")
	if etag != "" {
		req.Header.Set("If-None-Match", etag)
	}
	resp, err := egress.Follow(client, req)
	if err != nil {
		return fetched{}, transportFault(err)
	}
	defer resp.Body.Close()
	f := fetched{at: resp.Request.URL, etag: resp.Header.Get("Etag")}
	switch status := resp.StatusCode; {
	case status == http.StatusNotModified && etag != "":
		f.unchanged = true
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = fmt.Errorf("HTTP %d; a spec is fetched without any credential, so save it to a file and name that", status)
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		err = fmt.Errorf("%w (HTTP %d)", ErrHostDown, status)
	case status != http.StatusOK:
		err = fmt.Errorf("HTTP %d %s; check the address", status, http.StatusText(status))
	default:
		if f.data, err = egress.ReadAll(resp.Body, resp.ContentLength, limit); err != nil {
			err = transportFault(err)
		}
	}
	return f, err
}

func transportFault(err error) error {
	err = egress.WithoutURL(err)
	if errors.Is(err, egress.ErrPrivate) || errors.Is(err, egress.ErrTooLarge) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrHostDown, err)
}

// A LimitError says that a spec is past a limit, which refuses all of it.
type LimitError struct{ error }

// Limit marks err as a LimitError.
func Limit(err error) error { return LimitError{err} }
