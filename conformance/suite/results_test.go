package suite

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"

	"gatehouse/server/gateway/gatewaytest"
)

// results holds each scenario's checks, by the scenario's name.
type results map[string][]finding

// A finding is one entry of a checks.json.
type finding struct {
	ID          string `json:"id"`
	Status      string `json:"status"`
	Description string `json:"description"`
	Message     string `json:"errorMessage"`
}

func (f finding) String() string { return f.ID + ": " + cmp.Or(f.Message, f.Description) }

// readResults reads the files <prefix><scenario>-<time>/checks.json.
func readResults(t *testing.T, dir, prefix string) results {
	pattern := regexp.MustCompile(`^` + prefix + `(.+)-\d{4}-\d\d-\d\dT[\d-]+Z/checks\.json$`)
	found := results{}
	folder := os.DirFS(dir)
	gatewaytest.Check(t, fs.WalkDir(folder, ".", func(path string, _ fs.DirEntry, err error) error {
		match := pattern.FindStringSubmatch(path)
		if err != nil || match == nil {
			return err
		}
		text, err := fs.ReadFile(folder, path)
		if err == nil {
			found[match[1]] = gatewaytest.Decode[[]finding](t, string(text))
		}
		return err
	}))
	return found
}

type table struct {
	rows     []row
	warnings []string
}

type row struct {
	name              string
	passed, scenarios int
	// checks counts the findings by status.
	checks map[string]int
}

// add judges the scored scenarios, and fails the test unless exactly want of them pass and no other is there.
func (tb *table) add(t *testing.T, found results, scenarios []string, want int) {
	t.Helper()
	if r := tb.judge(t, rowName(t), found, scenarios); r.passed != want || r.scenarios != want {
		t.Errorf("%d of %d scenarios passed, want %d of %[3]d", r.passed, r.scenarios, want)
	}
}

func (tb *table) addUnscored(t *testing.T, found results, scenarios []string) {
	t.Helper()
	tb.judge(t, rowName(t)+", unscored", found, scenarios)
}

func rowName(t *testing.T) string {
	_, name, _ := strings.Cut(t.Name(), "/")
	return strings.ReplaceAll(name, "_", " ")
}

// judge passes a scenario that has no failed check and at least one that succeeded.
func (tb *table) judge(t *testing.T, name string, found results, scenarios []string) row {
	t.Helper()
	r := row{name: name, scenarios: len(scenarios), checks: map[string]int{}}
	for _, scenario := range scenarios {
		var succeeded, failed bool
		for _, f := range found[scenario] {
			r.checks[f.Status]++
			switch f.Status {
			case "SUCCESS":
				succeeded = true
			case "FAILURE":
				failed = true
				t.Errorf("%s: %s", scenario, f)
			case "WARNING":
				tb.warnings = append(tb.warnings, fmt.Sprintf("%s, %s: %s", name, scenario, f))
			}
		}
		switch {
		case !succeeded:
			t.Errorf("%s: no check succeeded", scenario)
		case !failed:
			r.passed++
		}
	}
	tb.rows = append(tb.rows, r)
	return r
}

func (tb *table) print() {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nofficial MCP conformance suite\tscenarios\tchecks passed\tfailed\twarned\tskipped")
	for _, r := range tb.rows {
		fmt.Fprintf(
			w,
			"%s\t%d/%d\t%d\t%d\t%d\t%d\n",
			r.name,
			r.passed,
			r.scenarios,
			r.checks["SUCCESS"],
			r.checks["FAILURE"],
			r.checks["WARNING"],
			r.checks["SKIPPED"],
		)
	}
	w.Flush()
	fmt.Println()
	for _, warning := range tb.warnings {
		fmt.Println("Warning:", warning)
	}
}
