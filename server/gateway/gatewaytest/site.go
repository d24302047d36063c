package gatewaytest

import (
	"io/fs"
	"os"
	"path/filepath"

	"gatehouse/internal/testenv"
)

// The owner of every gateway. Every person has this password.
const (
	OwnerEmail = "owner@example.com"
	Password   = "correct horse battery staple"
)

// MCPPath is where a gateway serves MCP.
const MCPPath = "/v1/mcp"

// Key is the GATEHOUSE_KEY of every gateway on a shared store.
const Key = "dGhlIGtleSBvZiBldmVyeSB0ZXN0J3MgcmVwbGljYXM="

// A Site is a gateway as its clients and its operator see it: an address and two folders.
// It is the same whether the gateway runs in this process, as a [Gateway] does, or in another.
type Site struct {
	// URL is its origin and MCP its endpoint. Both outlast a restart.
	URL, MCP string
	// Dir is the project folder, which holds gatehouse.yaml. Data is the data folder.
	Dir, Data string

	t T
}

// NewSite reserves an address and writes a manifest, for a gateway that has not been started.
func NewSite(t T, manifest string) Site {
	t.Helper()
	url := "http://" + testenv.Address(t)
	site := Site{URL: url, MCP: url + MCPPath, Dir: t.TempDir(), Data: filepath.Join(t.TempDir(), "data"), t: t}
	site.WriteFile("gatehouse.yaml", manifest)
	return site
}

// WriteFile writes a file in the project folder.
func (g *Site) WriteFile(name, content string) {
	g.t.Helper()
	Check(g.t, os.WriteFile(filepath.Join(g.Dir, name), []byte(content), 0o600))
}

// ReadFile returns a file in the project folder.
func (g *Site) ReadFile(name string) string {
	g.t.Helper()
	return ReadFile(g.t, g.Dir, name)
}

// Manifest returns gatehouse.yaml as it is now.
func (g *Site) Manifest() string {
	g.t.Helper()
	return g.ReadFile("gatehouse.yaml")
}

// DataFiles returns the content of each file in the data folder, by name.
func (g *Site) DataFiles() map[string]string {
	g.t.Helper()
	files := map[string]string{}
	folder := os.DirFS(g.Data)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		files[name] = string(content)
		return err
	})
	Check(g.t, err)
	return files
}

// Owner returns a new browser of the owner's.
func (g *Site) Owner() *Person { return NewPerson(g.t, g.URL, OwnerEmail, Password) }
