package testenv

import (
	"fmt"
	"os/exec"
	"testing"
)

type errorsOf struct {
	*testing.T
	errors []string
}

func (t *errorsOf) Errorf(format string, args ...any) {
	t.errors = append(t.errors, fmt.Sprintf(format, args...))
}

func TestProcessThatRacesOrPanicsFailsItsTest(t *testing.T) {
	t.Parallel()
	for output, want := range map[string]int{"WARNING: DATA RACE": 1, "panic: oops": 1, "http: panic serving": 1, "all is well": 0} {
		seen := new(errorsOf)
		t.Run(output, func(t *testing.T) {
			seen.T = t
			Spawn(seen, exec.Command("echo", output)).Wait()
		})
		if len(seen.errors) != want {
			t.Errorf("%q gave the errors %q", output, seen.errors)
		}
	}
}
