package main

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
)

// A diagnosis is one line of `doctor`.
type diagnosis struct {
	Check string `json:"check"`
	// Status is ok, warning or failed.
	Status string `json:"status"`
	Detail string `json:"detail"`
	// Fix says what to do about a warning or a failure.
	Fix string `json:"mend,omitempty"`
}

// The statuses of a diagnosis.
const (
	checkOK      = "ok"
	checkWarning = "warning"
	checkFailed  = "failed"
)

func newDoctorCommand() *cobra.Command {
	return newRemote(&cobra.Command{
		Use: "doctor", Short: "Check a running server, and say how to mend what is wrong", Args: cobra.NoArgs,
		Long: "Doctor checks the store, follows a client's way from the public URL through OAuth discovery,\n" +
			"checks each manifest, its approvers and company sign-in, and has the server fetch each connector's actions again.\n" +
			"It calls no action. Warnings do not fail it.",
	}).withProject().withJSON().runs(runDoctor)
}

func runDoctor(r *remote, _ []string) error {
	store, err := diagnoseStore(r)
	if err != nil {
		return err
	}
	checks := append([]diagnosis{store}, diagnosePublicURL(r)...)
	checks = append(checks, diagnoseProjects(r)...)
	failed := 0
	for _, d := range checks {
		if d.Status == checkFailed {
			failed++
		}
	}
	err = r.print(map[string]any{"ok": failed == 0, "checks": checks}, func(w *textWriter) {
		for _, d := range checks {
			w.line("%-8s %s: %s", d.Status, d.Check, d.Detail)
			if d.Fix != "" {
				w.line("%-8s %s", "", d.Fix)
			}
		}
	})
	if err == nil && failed > 0 {
		err = fmt.Errorf("%d of %s failed", failed, counted(len(checks), "check"))
	}
	return err
}

// diagnoseStore returns an error where there is no server to ask.
func diagnoseStore(r *remote) (diagnosis, error) {
	reply, err := r.roundTrip(http.MethodGet, "/readyz", nil)
	if err != nil {
		return diagnosis{}, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return diagnosis{
			"store",
			checkFailed,
			fmt.Sprintf("/readyz answers HTTP %d", reply.StatusCode),
			"Check that the server in --store is running, or that the data folder's disk has room. " +
				"The server's log has the cause, under \"not ready\".",
		}, nil
	}
	return diagnosis{"store", checkOK, "it answers the server at " + r.lastRoute.URL, ""}, nil
}
