package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gatehouse/policy/manifest"
)

// In the tables, A and B stand for connectors in flow style, and N for the new one.
var shorthand = strings.NewReplacer(
	"<A>",
	"{slug: a, provider: mcp, url: 'https://a.example'}",
	"<B>",
	`{slug: b, name: "B}, #'", description: Bob's café, provider: mcp, url: 'https://b.example', policies: [{match: x, action: block}]}`,
	"<N>",
	"{slug: new, provider: mcp, url: 'https://n.example'}",
	"<block>",
	"  - slug: new\n    provider: mcp\n    url: https://n.example\n",
)

func saved(t *testing.T, path, text string) *manifest.Manifest {
	t.Helper()
	if err := os.WriteFile(path, []byte(shorthand.Replace(text)), 0o600); err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	if diff := cmp.Diff(shorthand.Replace(want), string(got)); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func add(m *manifest.Manifest, slug string) (*manifest.Draft, error) {
	return m.AddConnectors(manifest.Entry{Slug: slug, Provider: "mcp", URL: "https://n.example"})
}

func save(d *manifest.Draft, err error) error {
	if err != nil {
		return err
	}
	return d.Save()
}

// eachWayOfSaving runs a test on texts as editors leave them.
func eachWayOfSaving(t *testing.T, before, after string, edit func(*manifest.Manifest) (*manifest.Draft, error)) {
	t.Helper()
	for _, as := range []func(string) string{
		func(s string) string { return s },
		func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		func(s string) string { return strings.TrimSuffix(s, "\n") },
	} {
		path := filepath.Join(t.TempDir(), manifest.FileName)
		if err := save(edit(saved(t, path, as(shorthand.Replace(before))))); err != nil {
			t.Errorf("%q: %v", as(before), err)
			continue
		}
		holds(t, path, as(shorthand.Replace(after)))
	}
}

func TestAppendingKeepsEveryOtherByte(t *testing.T) {
	for before, after := range map[string]string{
		"# top\npolicy:   {default_mode: 'risk'}\n":      "# top\npolicy:   {default_mode: 'risk'}\nconnectors:\n<block>",
		"---\nagents:\n...\n":                            "---\nagents:\nconnectors:\n<block>...\n",
		"connectors: # here\n#   - slug: x\n\nagents:\n": "connectors: # here\n<block>#   - slug: x\n\nagents:\n",
		"connectors: [] # none\n":                        "connectors: # none\n<block>",
		"connectors: ~\n":                                "connectors:\n<block>",
		"connectors:\n- <A>\n\n# who\nagents:\n":         "connectors:\n- <A>\n- <N>\n\n# who\nagents:\n",
		"connectors: [<A>, <B>] # all\n":                 "connectors: [<A>, <B>, <N>] # all\n",
		"connectors: [\n  <B>, # b\n]\n":                 "connectors: [\n  <B>, # b\n  <N>,\n]\n",
		"connectors: [\n  <A> # a\n]\n":                  "connectors: [\n  <A>, # a\n  <N>\n]\n",
		"{\"agents\": {}}\n": `{"connectors": [{"slug": "new", "provider": "mcp", ` +
			`"url": "https://n.example"}], "agents": {}}` + "\n",
		"connectors:\n  -\n    slug: a\n    provider: channel\n    # a\n": "connectors:\n  -\n    slug: a\n    provider: channel\n" +
			"    # a\n<block>",
		"connectors:\n    -   slug: a\n        provider: channel\n        description: |\n          # text\n": "" +
			"connectors:\n    -   slug: a\n        provider: channel\n        description: |\n          # text\n" +
			"    -   slug: new\n        provider: mcp\n        url: https://n.example\n",
	} {
		eachWayOfSaving(t, before, after, func(m *manifest.Manifest) (*manifest.Draft, error) { return add(m, "new") })
	}
}

func TestRemovingKeepsEveryOtherByte(t *testing.T) {
	for before, after := range map[string]string{
		"connectors:\n<block>": "connectors:\n",
		"connectors:\n  # one\n<block>    # its own\n  # two\n  - <A>\n": "connectors:\n  # one\n  # two\n  - <A>\n",
		"connectors:\n  - <A>\n\n<block>\n# who\nagents:\n":              "connectors:\n  - <A>\n\n# who\nagents:\n",
		"connectors: [<N>]\n":                    "connectors: []\n",
		"connectors: [<B>, <N>, <A>]\n":          "connectors: [<B>, <A>]\n",
		"connectors: [<B>, <N>] # all\n":         "connectors: [<B>] # all\n",
		"connectors: [\n  <N>, # n\n  <A>,\n]\n": "connectors: [\n  <A>,\n]\n",
		"connectors: [\n  <A>, # a\n  <N>\n]\n":  "connectors: [\n  <A> # a\n]\n",
	} {
		eachWayOfSaving(t, before, after, func(m *manifest.Manifest) (*manifest.Draft, error) { return m.RemoveConnector("new") })
	}
}

func TestARefusedEditLeavesTheFileAlone(t *testing.T) {
	remove := func(m *manifest.Manifest) (*manifest.Draft, error) { return m.RemoveConnector("new") }
	adding := func(slug string) func(*manifest.Manifest) (*manifest.Draft, error) {
		return func(m *manifest.Manifest) (*manifest.Draft, error) { return add(m, slug) }
	}
	for _, tc := range []struct {
		text string
		edit func(*manifest.Manifest) (*manifest.Draft, error)
		want string
	}{
		{"connectors:\n<block>", adding("new"), "already used at gatehouse.yaml:2"},
		{"connectors:\n<block>", adding("x\npolicy: {default_mode: allow_all}"), "lower-case"},
		{"mine: &all [<A>]\nconnectors: *all\n", adding("new"), "by hand"},
		{"connectors: &all [<A>]\nmine: *all\n", adding("new"), "by hand"},
		{"\xff\xfea\x00:\x00 \x001\x00", adding("new"), "UTF-8"},
		{"connectors:\n<block>agents:\n  bot: {connectors: [new]}\n", remove, "gatehouse.yaml:6: "},
		{"connectors:\n  - &base <N>\n  - {<<: *base, slug: other}\n", remove, "by hand"},
		{"connectors: [{slug: news, provider: channel}]\n", remove, `did you mean "news"`},
	} {
		path := filepath.Join(t.TempDir(), manifest.FileName)
		if err := save(tc.edit(saved(t, path, tc.text))); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q: got %v, want %q", tc.text, err, tc.want)
		}
		holds(t, path, tc.text)
	}
}

func TestSavingKeepsTheLinkAndTheModeAndReachesImports(t *testing.T) {
	dir := t.TempDir()
	target := filepath.Join(dir, "real.yaml")
	link := filepath.Join(dir, "more.yaml")
	saved(t, target, "connectors: [<A>, <N>]\n")
	if err := os.Symlink("real.yaml", link); err != nil {
		t.Skip(err)
	}
	m := saved(t, filepath.Join(dir, manifest.FileName), "imports: [more.yaml]\n")
	for _, mode := range []os.FileMode{0o444, 0o664} {
		if err := os.Chmod(target, mode); err != nil {
			t.Fatal(err)
		}
		err := save(m.RemoveConnector("new"))
		if info, _ := os.Stat(target); (err != nil) != (mode == 0o444) || info.Mode() != mode {
			t.Errorf("with the mode %v: got %v and %v", mode, err, info.Mode())
		}
	}
	holds(t, target, "connectors: [<A>]\n")
	entries, _ := os.ReadDir(dir)
	if to, _ := os.Readlink(link); to != "real.yaml" || len(entries) != 3 {
		t.Errorf("the link leads to %q, and the folder holds %v", to, entries)
	}
}

func TestRivalEditsLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), manifest.FileName)
	saved(t, path, "connectors:\n")
	failures := make([]error, 8)
	var rivals sync.WaitGroup
	for i := range failures {
		rivals.Go(func() {
			m, err := manifest.Load(path)
			failures[i] = err
			if err == nil {
				failures[i] = save(add(m, fmt.Sprint("c", i)))
			}
		})
	}
	rivals.Wait()
	m, err := manifest.Load(path)
	if err != nil || len(m.Connectors) == 0 {
		t.Fatalf("got %v, %v", m, err)
	}
	for i, failure := range failures {
		if kept := m.Connector(
			fmt.Sprint("c", i),
		) != nil; kept != (failure == nil) ||
			!kept && !strings.Contains(failure.Error(), "try again") {
			t.Errorf("edit %d gave %v, and is kept: %v", i, failure, kept)
		}
	}
}
