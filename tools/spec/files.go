package spec

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/tools"
)

// maxFiles bounds the documents of one spec.
const maxFiles = 10_000

// A Document is one file of a spec, as JSON.
type Document struct {
	// URL is where it came from, after any redirect. Its scheme is "file" for a path.
	URL  *url.URL
	JSON jsontext.Value
}

// An Import is one reading of a connector's spec. It reads the documents within one
// size limit, and notes them so that a later import can tell whether any has changed.
type Import struct {
	Target *tools.Target
	// Done and Total count operations for the log. The importer keeps them up to date.
	Done, Total atomic.Int64

	size int64
	read []version
}

// A version is what was found at one address. That of a document which could not be read has a zero digest.
type version struct {
	at     *url.URL
	etag   string
	digest [sha256.Size]byte
}

// Root reads the connector's spec.
func (in *Import) Root(ctx context.Context) (*Document, error) {
	at, err := locate(in.Target, in.Target.Connector.Spec)
	if err != nil {
		return nil, err
	}
	return in.load(ctx, at)
}

// RootText reads a spec that may be neither JSON nor YAML. It returns its name, for messages, and its text.
func (in *Import) RootText(ctx context.Context) (name string, text []byte, err error) {
	at, err := locate(in.Target, in.Target.Connector.Spec)
	if err != nil {
		return "", nil, err
	}
	got, err := in.note(ctx, at)
	if err != nil {
		return "", nil, err
	}
	text, err = asText(Name(at), got.data)
	return Name(at), text, err
}

// Follow reads a document that another refers to. One from the web can name only
// others on the web, and a file only files in the manifest's folder or the spec's.
func (in *Import) Follow(ctx context.Context, from *Document, to *url.URL) (*Document, error) {
	switch {
	case len(in.read) >= maxFiles:
		return nil, Limit(fmt.Errorf("the spec refers to more than %d files; bundle it into one", maxFiles))
	case to.Scheme == "http" && from.URL.Scheme == "https":
		return nil, errors.New("a spec that came over https cannot refer to a plain http address")
	case to.Scheme == "http" || to.Scheme == "https":
	case to.Scheme != "file" || to.Host != "":
		return nil, errors.New("only files and http or https addresses can be referred to")
	case from.URL.Scheme != "file":
		return nil, errors.New("a spec from a URL cannot refer to a local file")
	case !within(in.Target.Dir, to.Path) && !within(filepath.Dir(in.read[0].at.Path), to.Path):
		return nil, errors.New("the file is outside the folders of the manifest and the spec; move it into one")
	}
	return in.load(ctx, to)
}

func within(dir, path string) bool {
	dir, _ = filepath.Abs(dir)
	relative, err := filepath.Rel(dir, filepath.FromSlash(path))
	return err == nil && filepath.IsLocal(relative)
}

// note fetches a document and notes its version.
func (in *Import) note(ctx context.Context, at *url.URL) (fetched, error) {
	got, err := fetch(ctx, in.Target, at, "", in.Target.MaxSpec-in.size)
	if err != nil {
		in.read = append(in.read, version{at: at})
		return got, err
	}
	in.read = append(in.read, version{at, got.etag, got.digest()})
	return got, nil
}

func (in *Import) load(ctx context.Context, at *url.URL) (*Document, error) {
	got, err := in.note(ctx, at)
	if err != nil {
		return nil, err
	}
	document := &Document{URL: got.at}
	size := len(got.data)
	document.JSON, err = JSON(Name(at), got.data)
	in.size += int64(max(size, len(document.JSON)))
	if size > largeSpec {
		// The file is no longer needed, but the collector has counted it, and would let the heap grow by as much again.
		runtime.GC()
	}
	return document, err
}

// unchanged reports whether every document is still as it was read.
func unchanged(ctx context.Context, t *tools.Target, read []version) (bool, error) {
	for _, v := range read {
		now := version{at: v.at, etag: v.etag}
		switch got, err := fetch(ctx, t, v.at, v.etag, t.MaxSpec); {
		case errors.Is(err, ErrHostDown) && v != now: // it was there last time
			return false, err
		case got.unchanged:
			continue
		case err == nil:
			now.digest = got.digest()
		}
		if now != v {
			return false, nil
		}
	}
	return true, nil
}
