package conformance

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// A manualPage is what can be checked of a Markdown file.
type manualPage struct {
	path           string
	anchors, links []string
	// code holds fenced blocks, and spans within a line.
	code []snippet
}

type snippet struct {
	// place is the file and line.
	place, language, text string
	fenced                bool
}

// readManual reads the README, the changelog and every Markdown file under docs/, subfolders included.
func readManual(t *testing.T, root string) []manualPage {
	t.Helper()
	var paths []string
	err := filepath.WalkDir(filepath.Join(root, "docs"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("%s has no manual (%v)", root, err)
	}
	var pages []manualPage
	for _, path := range append(paths, filepath.Join(root, "README.md"), filepath.Join(root, "CHANGELOG.md")) {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

// notInAnchor is what GitHub drops from a heading to make its anchor.
var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func readPage(t *testing.T, path string) manualPage {
	t.Helper()
	page := manualPage{path: path}
	source := []byte(gatewaytest.ReadFile(t, path))
	place := func(offset int) string {
		return fmt.Sprint(filepath.Base(path), ":", strings.Count(string(source[:offset]), "\n")+1)
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Heading:
			page.anchors = append(
				page.anchors,
				strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(plainText(n, source)), ""), " ", "-"),
			)
		case *ast.Link:
			page.links = append(page.links, string(n.Destination))
		case *ast.Image:
			page.links = append(page.links, string(n.Destination))
		case *ast.CodeSpan:
			page.code = append(page.code, snippet{place: place(n.Pos()), text: strings.ReplaceAll(plainText(n, source), "\n", " ")})
		case *ast.FencedCodeBlock:
			page.code = append(page.code, snippet{place(n.Pos()), string(n.Language(source)), string(n.Lines().Value(source)), true})
		}
		return ast.WalkContinue, nil
	})
	return page
}

func plainText(node ast.Node, source []byte) (all string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += plainText(child, source)
	}
	return all
}

func (p manualPage) checkLinks(t *testing.T) {
	t.Helper()
	for _, link := range p.links {
		u, err := url.Parse(link)
		if err != nil {
			t.Errorf("%s: %v", p.path, err)
			continue
		}
		target := filepath.Join(filepath.Dir(p.path), cmp.Or(u.Path, filepath.Base(p.path)))
		switch _, err := os.Stat(target); {
		case u.IsAbs():
		case err != nil:
			t.Errorf("%s links to %s, which is not there", p.path, link)
		case u.Fragment != "" && !slices.Contains(readPage(t, target).anchors, u.Fragment):
			t.Errorf("%s links to %s, but that page has no such heading", p.path, link)
		}
	}
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	root := testenv.Root()
	pages := readManual(t, root)
	// A reader starts at these two, so nothing needs to link to them.
	linked := map[string]bool{filepath.Join(root, "README.md"): true, filepath.Join(root, "CHANGELOG.md"): true}
	for _, page := range pages {
		page.checkLinks(t)
		for _, link := range page.links {
			file, _, _ := strings.Cut(link, "#")
			linked[filepath.Join(filepath.Dir(page.path), file)] = true
		}
	}
	for _, page := range pages {
		if !linked[page.path] {
			t.Errorf("no page links to %s", page.path)
		}
	}
}

// otherFile is a first line such as "# compose.yaml".
var otherFile = regexp.MustCompile(`^# \S*?([\w.-]+\.ya?ml)\b`)

// wholeManifest makes a manifest of a YAML block in the manual, or returns "" for one of another file.
// How the block starts says what it is:
//
//	# compose.yaml    another file, unless the name is gatehouse.yaml or kortix.yaml
//	- slug: …         connectors
//	- match: …        a connector's rules
//	(indented)        a connector's keys
//	anything else     a whole manifest
func wholeManifest(block string) string {
	const connector = "connectors:\n- slug: example\n  provider: mcp\n  url: https://example.com/mcp\n"
	indented := func(by string) string { return regexp.MustCompile(`(?m)^`).ReplaceAllString(block, by) }
	start := regexp.MustCompile(`(?m)^ *[^#\s].*`).FindString(block)
	switch name, item := otherFile.FindStringSubmatch(block), strings.HasPrefix(strings.TrimSpace(start), "- "); {
	case name != nil && name[1] != "gatehouse.yaml" && name[1] != "kortix.yaml":
		return ""
	case item && strings.Contains(start, "slug:"):
		return "connectors:\n" + block
	case item:
		return connector + "  policies:\n" + indented("  ")
	case strings.HasPrefix(start, " "):
		return connector + "  <<:\n" + indented("  ")
	}
	return block
}

func TestManualManifestsLoadAndFitTheSchema(t *testing.T) {
	t.Parallel()
	schema := compileSchema(t)
	count := 0
	for _, page := range readManual(t, testenv.Root()) {
		for _, block := range page.code {
			if text := wholeManifest(block.text); text != "" && (block.language == "yaml" || block.language == "yml") {
				count++
				t.Run(block.place, func(t *testing.T) { goodManifest(t, schema, text) })
			}
		}
	}
	if count == 0 {
		t.Error("found no manifest in the manual")
	}
}
