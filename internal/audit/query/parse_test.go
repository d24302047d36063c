package query

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"gatehouse/internal/errkind"
)

// parse reads parameters for a reader who may ask about the project "support" alone.
func parse(t *testing.T, params string) (Filter, error) {
	t.Helper()
	values, err := url.ParseQuery(params)
	if err != nil {
		t.Fatal(err)
	}
	return ParseFilter(values, Access{CheckProject: func(project string) error {
		if project != "support" {
			return errkind.ErrNotFound
		}
		return nil
	}})
}

func TestParametersBecomeAFilter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		date := time.Date(2027, 1, 31, 0, 0, 0, 0, time.UTC)
		for params, want := range map[string]Filter{
			"":                                  {},
			"project=+support+&status=DENIED":   {Project: "support", Status: "denied"},
			"caller=User:Ana@Example.com":       {Caller: "user:ana@example.com"},
			"caller=agent:Triage":               {Caller: "agent:Triage"},
			"connector=desk&account=main":       {Connector: "desk", Account: "main"},
			"execution_id=X":                    {ExecutionID: "X"},
			"since=2027-01-31":                  {Since: date},
			"until=2027-01-31T09:00:00%2B01:00": {Until: date.Add(8 * time.Hour)},
			"since=1d12h":                       {Since: time.Now().Add(-36 * time.Hour)},
		} {
			got, err := parse(t, params)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s: %v (-want +got):\n%s", params, err, diff)
			}
		}
	})
}

func TestAParameterThatCannotBeReadIsExplained(t *testing.T) {
	for params, want := range map[string]string{
		"caller=ana@example.com": "write user:ana@example.com",
		"caller=group:sales":     "a record names one caller",
		"status=fine":            "choose from ok, error, denied",
		"since=yesterday":        `since is "yesterday"`,
		"until=0d":               `until is "0d"`,
	} {
		_, err := parse(t, params)
		if !errors.Is(err, errkind.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v, want %q", params, err, want)
		}
	}
}

func TestAProjectThatTheReaderMayNotOpenIsRefused(t *testing.T) {
	if _, err := parse(t, "project=sales&status=fine"); !errors.Is(err, errkind.ErrNotFound) {
		t.Errorf("the error is %v", err)
	}
}
