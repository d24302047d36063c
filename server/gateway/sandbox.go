package gateway

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gatehouse/internal/datadir"
	"gatehouse/internal/sandbox"
	"gatehouse/policy/manifest"
)

// This file works out which paths stdio servers are kept from.

// A serverSandbox is the sandbox of a running gateway.
type serverSandbox struct {
	*sandbox.Sandbox

	mu sync.Mutex
	// loading holds the manifests that are on their way into force.
	loading []*manifest.Manifest
}

// openSandbox must come before the broker starts, so that it is closed after the broker's processes have ended.
func (g *Gateway) openSandbox() {
	own := ownPaths(g.settings)
	g.sandbox.Sandbox = sandbox.New(func() sandbox.Protected { return g.protectedPaths(own) })
	g.closers.add(g.sandbox.Close)
}

func (g *Gateway) protectedPaths(own sandbox.Protected) sandbox.Protected {
	// A manifest leaves this list only after it has come into force, so the list is read first.
	g.sandbox.mu.Lock()
	loading := slices.Clone(g.sandbox.loading)
	g.sandbox.mu.Unlock()
	paths := sandbox.Protected{ReadOnly: g.Core.Projects.SpecFiles()}
	paths.Add(own)
	for _, m := range slices.Concat(loading, g.Core.Projects.Manifests()) {
		paths.Add(projectPaths(m))
	}
	return paths
}

// protectWhileLoading protects the files of manifests before they are in force, and retires
// the servers that could reach them. The caller calls done when the load has ended, in either way.
func (g *Gateway) protectWhileLoading(manifests []*manifest.Manifest) (done func()) {
	s := &g.sandbox
	s.mu.Lock()
	s.loading = append(s.loading, manifests...)
	s.mu.Unlock()
	s.Recheck()
	return func() {
		s.mu.Lock()
		s.loading = slices.DeleteFunc(s.loading, func(m *manifest.Manifest) bool { return slices.Contains(manifests, m) })
		s.mu.Unlock()
	}
}

// ownPaths returns the gateway's files that no manifest names.
func ownPaths(s Settings) sandbox.Protected {
	secret := append(environmentFiles("."), s.Data, s.TLSKey)
	// These decide whom the gateway trusts, and who trusts it.
	readOnly := []string{s.TLSCert, os.Getenv("SSL_CERT_FILE")}
	storeSecrets, storeCertificates := s.storeFiles()
	secret = append(secret, storeSecrets...)
	readOnly = append(readOnly, storeCertificates...)
	secret = append(secret, s.PrivatePaths...)
	// The same user may have another gateway there.
	if usual, err := datadir.Default(); err == nil && exists(usual) {
		secret = append(secret, usual)
	}
	running, _ := os.Executable()
	// It may have been started by a link, which the next start will follow again.
	invoked, _ := exec.LookPath(os.Args[0])
	readOnly = append(readOnly, running, invoked)
	return sandbox.Protected{Secret: absolutePaths(secret...), ReadOnly: absolutePaths(readOnly...)}
}

func projectPaths(m *manifest.Manifest) sandbox.Protected {
	return sandbox.Protected{Secret: append(m.SecretFiles(), environmentFiles(m.Dir)...), ReadOnly: m.Files()}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// absolutePaths makes paths absolute, and leaves out the empty ones.
func absolutePaths(paths ...string) []string {
	dir, _ := os.Getwd()
	var absolute []string
	for _, path := range paths {
		switch {
		case filepath.IsAbs(path):
			absolute = append(absolute, path)
		case path != "":
			// To clean it would misread a ".." that follows a link.
			absolute = append(absolute, dir+string(filepath.Separator)+path)
		}
	}
	return absolute
}

// environmentFiles returns the files in a folder that the gateway's environment seems to come from. Gatehouse reads
// none itself: a shell, Compose or systemd does. Any other such file may be a stdio server's own, and stays open to it.
func environmentFiles(dir string) []string {
	var paths []string
	for _, name := range []string{".env", ".envrc", "environment", "gatehouse.env"} {
		path := filepath.Join(dir, name)
		if setsOwnEnvironment(readFileStart(path)) {
			paths = append(paths, path)
		}
	}
	return paths
}

// readFileStart returns the first part of a regular file, or "".
func readFileStart(path string) string {
	const most = 256 << 10
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, most))
	return string(text)
}

// setsOwnEnvironment reports whether text has one of Gatehouse's variables, or a secret that this process was given.
func setsOwnEnvironment(text string) bool {
	if text == "" {
		return false
	}
	return strings.Contains(text, "GATEHOUSE_") || slices.ContainsFunc(os.Environ(), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		isSet := strings.Contains(text, name+"=") && strings.Contains(text, value)
		return isSet && (manifest.NamesSecret(name, value) || manifest.LooksSecret(value))
	})
}
