//go:build unix

package conformance

import (
	"os/exec"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

// ends waits until the processes are gone. One that only waits to be reaped counts as gone.
func ends(t *testing.T, pids ...string) {
	t.Helper()
	for _, pid := range pids {
		gatewaytest.Eventually(t, "process "+pid+" to end", func() bool {
			state, err := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
			if _, ran := err.(*exec.ExitError); err != nil && !ran { //nolint:errorlint // Output returns it unwrapped
				t.Fatal(err)
			}
			return len(state) == 0 || state[0] == 'Z'
		})
	}
}
