package mcp

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/policy/manifest"
)

// Folders returns the folders on this machine that a stdio connector's arguments name.
func Folders(c *manifest.Connector, dir string) []string {
	var folders []string
	for _, arg := range c.Args {
		if _, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "-") {
			arg = value
		}
		if rest, ok := strings.CutPrefix(arg, "~"); ok {
			home, _ := os.UserHomeDir()
			arg = home + rest
		}
		if arg == "" {
			continue
		}
		path, err := filepath.EvalSymlinks(manifest.PathFrom(c.WorkDir(dir), arg))
		if err != nil {
			continue
		}
		info, err := os.Stat(path)
		if err == nil && info.IsDir() {
			folders = append(folders, path)
		}
	}
	return folders
}

// filledArgs returns the arguments with an account's secrets in them. Only the
// manifest may name a folder, since those are checked against the data folder.
func filledArgs(c *manifest.Connector, dir string, secrets map[string]string) ([]string, error) {
	filled := *c
	filled.Args = manifest.FillArgs(c.Args, secrets)
	if !slices.Equal(Folders(&filled, dir), Folders(c, dir)) {
		return nil, errors.New(
			"with the account's credential in it, an argument of its command names a folder; connect the account again with its secret",
		)
	}
	return filled.Args, nil
}

// Within reports whether path is the folder or lies below it. It compares the folders
// themselves, because on macOS names in different letter case lead to the same one.
func Within(folder, path string) bool {
	want, err := os.Stat(folder)
	if err != nil {
		return false
	}
	for {
		info, err := os.Stat(path)
		if err == nil && os.SameFile(info, want) {
			return true
		}
		parent := filepath.Dir(path)
		if parent == path {
			return false
		}
		path = parent
	}
}

// confineRoots drops from an answer the roots that would widen a process's reach. A
// stdio server runs on Gatehouse's machine, and some take the client's roots in
// place of the folders that the manifest gave them.
func (s *session) confineRoots(answer rawjson.Object) rawjson.Object {
	if !isLocal(s.target) || answer.Get("roots") == nil {
		return answer
	}
	given := Folders(s.target.Connector, s.target.Dir)
	roots := slices.DeleteFunc(rawjson.Elements(answer.Get("roots")), func(root jsontext.Value) bool {
		uri := rawjson.Fields(root).Text("uri")
		u, err := url.Parse(uri)
		if err != nil || !strings.HasPrefix(uri, "file:///") {
			return true
		}
		// Servers differ in whether they decode the URI, so both readings must be harmless.
		return widens(given, u.Path) || widens(given, strings.TrimPrefix(uri, "file://"))
	})
	return rawjson.Object{{Name: "roots", Value: rawjson.Array(roots...)}}
}

// widens reports whether a root's path names something on this machine outside the given folders.
func widens(given []string, path string) bool {
	if filepath.VolumeName(path[1:]) != "" {
		path = path[1:]
	}
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '\\' })
	if slices.Contains(segments, "..") || strings.TrimSpace(path) != path {
		return true
	}
	actual, err := filepath.EvalSymlinks(filepath.FromSlash(path))
	if errors.Is(err, os.ErrNotExist) {
		return false
	}
	return err != nil || !slices.ContainsFunc(given, func(folder string) bool { return Within(folder, actual) })
}
