package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// This file creates the folders that a program expects to write in, before its sandbox closes the folders above them.

// spareHomeName is the folder that stands in for a home folder that is secret.
const spareHomeName = "stdio-home"

// tempPlaces returns where the root of the temporary folders may go, best first. That root is secret, so nothing can
// be created beside it. That is why /var/tmp comes before /tmp, where many programs write whatever TMPDIR says.
func tempPlaces() []string {
	places := []string{"/var/tmp", "/tmp"}
	named := filepath.Clean(os.Getenv("TMPDIR"))
	if filepath.IsAbs(named) && named != "/tmp" {
		return slices.Insert(places, 0, named)
	}
	return places
}

// makeTempRoot creates the folder that holds every program's temporary folder. It returns "" where no place
// can be written, as in a read-only container. A program that needs no temporary files still runs there.
func makeTempRoot(places []string) string {
	for _, place := range places {
		root, err := os.MkdirTemp(place, "gatehouse-")
		if err == nil {
			return realPath(root)
		}
	}
	return ""
}

func makeTemp(root string) (string, error) {
	if err := os.MkdirAll(root, 0o700); err != nil { // the system clears out old temporary files
		return "", err
	}
	return os.MkdirTemp(root, "")
}

// removeTemp removes a temporary folder, even if a program has made parts of it read-only.
func removeTemp(folder string) {
	if os.RemoveAll(folder) == nil {
		return
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(folder)
}

// spareHome gives the program another home folder if its own is secret, as when a service's home is its data folder.
// It returns that folder, or "" if there is no need for one.
func spareHome(cmd *exec.Cmd, protected *protection) string {
	home := variable(cmd, "HOME")
	if !filepath.IsAbs(home) {
		return ""
	}
	home = realPath(home)
	if !slices.Contains(protected.secret, home) {
		return ""
	}
	spare := filepath.Join(home, spareHomeName)
	if os.MkdirAll(spare, 0o700) != nil {
		return ""
	}
	cmd.Env = append(cmd.Env, "HOME="+spare)
	return spare
}

// makeCaches creates the folders in which package runners keep what they fetch, and returns them.
// A program that is not confined also gets those of npx and uvx, which a script may run.
func makeCaches(cmd *exec.Cmd, confined bool) []string {
	folders := cachesOf(filepath.Base(cmd.Path), cmd)
	if !confined {
		folders = slices.Concat(folders, cachesOf("npx", cmd), cachesOf("uvx", cmd))
	}
	if slices.ContainsFunc(cmd.Args, func(arg string) bool { return strings.HasPrefix(arg, "mcp-remote") }) {
		folders = append(folders, cmp.Or(variable(cmd, "MCP_REMOTE_CONFIG_DIR"), inHome(cmd, ".mcp-auth")))
	}
	return slices.DeleteFunc(folders, func(folder string) bool {
		// A program that cannot do without the folder says so itself.
		return !filepath.IsAbs(folder) || os.MkdirAll(folder, 0o700) != nil
	})
}

// cachesOf returns where a package runner writes in the program's environment.
func cachesOf(runner string, cmd *exec.Cmd) []string {
	cache := cmp.Or(variable(cmd, "XDG_CACHE_HOME"), inHome(cmd, ".cache"))
	data := cmp.Or(variable(cmd, "XDG_DATA_HOME"), inHome(cmd, ".local/share"))
	state := cmp.Or(variable(cmd, "XDG_STATE_HOME"), inHome(cmd, ".local/state"))
	switch runner {
	case "npx", "npm":
		return []string{cmp.Or(variable(cmd, "npm_config_cache"), variable(cmd, "NPM_CONFIG_CACHE"), inHome(cmd, ".npm"))}
	case "uvx", "uv":
		return []string{cmp.Or(variable(cmd, "UV_CACHE_DIR"), filepath.Join(cache, "uv")), filepath.Join(data, "uv")}
	case "pnpx", "pnpm":
		return []string{filepath.Join(cache, "pnpm"), filepath.Join(data, "pnpm"), filepath.Join(state, "pnpm")}
	case "pipx":
		return []string{filepath.Join(cache, "pipx"), filepath.Join(data, "pipx"), filepath.Join(state, "pipx")}
	case "yarn":
		return []string{filepath.Join(cache, "yarn"), inHome(cmd, ".yarn")}
	case "bunx", "bun":
		return []string{inHome(cmd, ".bun/install/cache")}
	case "deno":
		return []string{cmp.Or(variable(cmd, "DENO_DIR"), filepath.Join(cache, "deno"))}
	case "go":
		return []string{filepath.Join(cache, "go-build"), inHome(cmd, "go/pkg")}
	}
	return nil
}

// inHome returns a path in the program's home folder. It is relative if the program has none.
func inHome(cmd *exec.Cmd, name string) string { return filepath.Join(variable(cmd, "HOME"), name) }

// variable returns the value that the program will see.
func variable(cmd *exec.Cmd, name string) string {
	for _, entry := range slices.Backward(cmd.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// withoutInherited drops a variable that has the same value as in this process.
func withoutInherited(env []string, name string) []string {
	return slices.DeleteFunc(env, func(entry string) bool { return entry == name+"="+os.Getenv(name) })
}
