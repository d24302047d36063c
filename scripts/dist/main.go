// Dist builds the release archives and their checksums; `make dist` runs it from
// the top of the checkout. The same source, version and Go give the same bytes.
// It must not know what the program does.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	program = "./cmd/gatehouse"
	out     = "dist"
)

// shipped matches what goes beside the binary. It names kinds of file, and not whole
// folders, because trying the examples leaves keys and .env files among them.
const shipped = "LICENSE README.md CHANGELOG.md docs/*.md docs/*.png docs/*.json docs/*/*.md docs/*/*.png " +
	"examples/*.conf examples/*/*.conf examples/*/*.service examples/*/*.yaml examples/*/project/gatehouse.yaml"

// A version becomes part of file names and of the linker's flags.
var versionShape = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]*$`)

func main() {
	version := flag.String("version", "dev", "the version to stamp in")
	flag.Parse()
	if err := release(*version, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func release(version string, names []string) error {
	if !versionShape.MatchString(version) {
		return fmt.Errorf("VERSION is %q; use letters, digits and . _ + -, such as v1.2.0", version)
	}
	platforms, err := parsePlatforms(names)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o750); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, p := range platforms {
		name, archive, err := p.archive(version)
		if err != nil {
			return fmt.Errorf("%s/%s: %w", p.os, p.arch, err)
		}
		if err := publish(filepath.Join(out, name), archive); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return publish(filepath.Join(out, "SHA256SUMS"), sums.Bytes())
}

func publish(path string, data []byte) error {
	fmt.Println(path)
	return os.WriteFile(path, data, 0o644) //nolint:gosec // a release is public
}

type platform struct{ os, arch string }

func parsePlatforms(names []string) (platforms []platform, err error) {
	const mend = "write it like PLATFORMS='linux/amd64 darwin/arm64'"
	if len(names) == 0 {
		return nil, errors.New("PLATFORMS is empty; " + mend)
	}
	for _, name := range names {
		system, arch, _ := strings.Cut(name, "/")
		if system == "" || arch == "" {
			return nil, fmt.Errorf("%q is not a platform; %s", name, mend)
		}
		platforms = append(platforms, platform{system, arch})
	}
	return platforms, nil
}

// archive returns the name and the content of the platform's archive.
func (p platform) archive(version string) (string, []byte, error) {
	binary := "gatehouse"
	pack := packTar
	extension := ".tar.gz"
	if p.os == "windows" {
		binary = "gatehouse.exe"
		pack = packZip
		extension = ".zip"
	}
	code, err := p.build(version)
	if err != nil {
		return "", nil, err
	}
	notices, err := p.notices()
	if err != nil {
		return "", nil, err
	}
	files, err := documents()
	if err != nil {
		return "", nil, err
	}
	files = append(files, file{"THIRD_PARTY_NOTICES.txt", 0o644, notices}, file{binary, 0o755, code})
	folder := strings.Join([]string{"gatehouse", version, p.os, p.arch}, "_")
	packed, err := pack(folder, files)
	return folder + extension, packed, err
}

func (p platform) build(version string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "gatehouse-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "gatehouse")
	if _, err := p.goCommand(
		"build",
		"-trimpath",
		"-buildvcs=false",
		"-ldflags=-s -w -X main.stamped="+version,
		"-o",
		path,
		program,
	); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// goCommand runs the go command for the platform, and returns its standard output.
func (p platform) goCommand(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(output)), nil
}

func documents() (files []file, err error) {
	for pattern := range strings.FieldsSeq(shipped) {
		paths, err := filepath.Glob(pattern)
		if err != nil || len(paths) == 0 {
			return nil, fmt.Errorf("no file matches %s; run `make dist` in a whole checkout", pattern)
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files = append(files, file{filepath.ToSlash(path), 0o644, data})
		}
	}
	return files, nil
}
