package apps

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/rawjson"
)

// A cache is the copy of a registry. Its file has a checksum, a line of JSON
// for the position, and then a line of tab-separated text for each app, which is
// read several times faster than JSON. No text of an App holds a tab or a line break.
type cache struct {
	position
	lines string // ordered by name
}

// A position is how far the copying has come. A pass is one walk through the
// registry's pages, and may be spread over many searches.
type position struct {
	Checked time.Time `json:"checked"` // when the last pass ended, by our clock; zero until one has
	Since   time.Time `json:"since"`   // when that pass began, by the registry's clock
	Began   time.Time `json:"began"`   // the same for the pass under way, if there is one
	Cursor  string    `json:"cursor"`
	Pages   int       `json:"pages"`
}

// columns lists the texts on an app's line, which ends with whether it is deprecated.
func (a *App) columns() [12]*string {
	return [...]*string{
		&a.Name, &a.Title, &a.Description, &a.URL, &a.Transport, (*string)(&a.SignIn),
		&a.Header, &a.Prefix, &a.Note, &a.Date, &a.Version, &a.Needs,
	}
}

// apps reads the lines one at a time, so that a search holds only what it shows.
func (c *cache) apps(source string) iter.Seq[App] {
	return func(yield func(App) bool) {
		a := App{Source: source, ThirdParty: true}
		for line := range strings.Lines(c.lines) {
			for _, column := range a.columns() {
				*column, line, _ = strings.Cut(line, "\t")
			}
			a.Deprecated = line == "true\n"
			if !yield(a) {
				return
			}
		}
	}
}

func (c *cache) setApps(byName map[string]App) {
	var lines []byte
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		a := byName[name]
		for _, column := range a.columns() {
			lines = append(append(lines, *column...), '\t')
		}
		lines = append(strconv.AppendBool(lines, a.Deprecated), '\n')
	}
	c.lines = string(lines)
}

// cachePath holds the format's version, so that a file in another format is never read.
func (r *Registry) cachePath() string {
	sum := sha256.Sum256([]byte(r.address))
	return filepath.Join(r.cacheDir, fmt.Sprintf("registry-%x.v1", sum[:8]))
}

func checksum(body []byte) string { return fmt.Sprintf("%08x\n", crc32.ChecksumIEEE(body)) }

// load returns an empty cache if the file is missing or damaged.
func (r *Registry) load() *cache {
	file, err := os.ReadFile(r.cachePath())
	head := len(checksum(nil))
	if err != nil || len(file) < head || string(file[:head]) != checksum(file[head:]) {
		return &cache{}
	}
	first, lines, _ := strings.Cut(string(file[head:]), "\n")
	c := &cache{lines: lines}
	if json.Unmarshal([]byte(first), &c.position) != nil {
		return &cache{}
	}
	return c
}

// save replaces the file whole, since commands may run side by side.
func (r *Registry) save(c *cache) error {
	body := fmt.Appendf(nil, "%s\n%s", rawjson.Marshal(c.position), c.lines)
	if err := os.MkdirAll(r.cacheDir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(r.cacheDir, "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintf(draft, "%s%s", checksum(body), body)
	if err = errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), r.cachePath())
}
