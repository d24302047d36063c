package gateway

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/datadir"
	"gatehouse/internal/rawjson"
)

// The files that a gateway leaves in its data folder for commands on the same machine.
const (
	// contactFile holds a Contact while the gateway runs.
	contactFile = "server.json"
	// servedFile lists the manifests of the latest start, one a line.
	// It only guides a person who is in another folder: nothing is loaded because it is named there.
	servedFile = "served.txt"
)

// A Contact is a running gateway's local address, and a token that acts as its owner until it stops.
type Contact struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// ReadContact returns the contact in a data folder. The error is [os.ErrNotExist] if no gateway runs there,
// but one that was killed leaves its contact behind.
func ReadContact(dataDir string) (c Contact, _ error) {
	text, err := os.ReadFile(filepath.Join(dataDir, contactFile))
	if err != nil {
		return c, err
	}
	err = json.Unmarshal(text, &c)
	return c, err
}

// LastServed returns the manifests that were last served from a data folder and still exist.
func LastServed(dataDir string) (paths []string) {
	list, _ := os.ReadFile(filepath.Join(dataDir, servedFile)) // without the file there are none
	for path := range strings.SplitSeq(string(list), "\n") {
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// writeContactFiles writes the contact and the list of manifests, even if the disk is full.
func (g *Gateway) writeContactFiles() error {
	contactPath := filepath.Join(g.settings.Data, contactFile)
	g.closers.add(func() { _ = os.Remove(contactPath) })
	giveBack := g.borrowReserve()
	defer giveBack()

	var served strings.Builder
	for _, m := range g.Core.Projects.Manifests() {
		served.WriteString(m.Path + "\n")
	}
	if err := os.WriteFile(filepath.Join(g.settings.Data, servedFile), []byte(served.String()), 0o600); err != nil {
		return err
	}
	return datadir.ReplaceFile(contactPath, rawjson.Marshal(Contact{URL: g.LocalURL, Token: g.Core.Auth.Callers.LocalToken()}))
}
