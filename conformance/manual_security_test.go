package conformance

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// A reviewer follows the security model's table into the code, so a rename must not leave it behind.
func TestManualSecurityModelNamesCodeAndTestsThatExist(t *testing.T) {
	t.Parallel()
	root := testenv.Root()
	var tests strings.Builder
	folders := []string{"*", "*/*", "*/*/*"}
	for _, folder := range folders {
		names, err := fs.Glob(os.DirFS(root), folder+"/*_test.go")
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range names {
			tests.WriteString(gatewaytest.ReadFile(t, root, name))
		}
	}
	path := regexp.MustCompile(`^\w+(/\w+)+(\.go)?$`)
	checked := 0
	for _, span := range readPage(t, filepath.Join(root, "docs", "reference", "security.md")).code {
		switch {
		case strings.HasPrefix(span.text, "Test"):
			checked++
			equal(t, "whether "+span.text+" at "+span.place+" exists", strings.Contains(tests.String(), "func "+span.text+"("), true)
		case path.MatchString(span.text):
			_, err := os.Stat(filepath.Join(root, span.text))
			equal(t, "the error for the path at "+span.place, err, nil)
		}
	}
	equal(t, "whether the page names tests", checked > 0, true)
}
