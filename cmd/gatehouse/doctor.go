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
	Mend   string `json:"mend,omitempty"`
}

const checkOK, checkWarning, checkFailed = "ok", "warning", "failed"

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
	checks := append([]diagnosis{store}, diagnoseWayIn(r)...)
	checks = append(checks, diagnoseProjects(r)...)
	failed := 0
	for _, d := range checks {
		if d.Status == checkFailed {
			failed++
		}
	}
	err = r.print(map[string]any{"ok": failed == 0, "checks": checks}, func(s *sheet) {
		for _, d := range checks {
			s.line("%-8s %s: %s", d.Status, d.Check, d.Detail)
			if d.Mend != "" {
				s.line("%-8s %s", "", d.Mend)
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
	reply, err := r.exchange(http.MethodGet, "/readyz", nil)
	if err != nil {
		return diagnosis{}, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return diagnosis{
			"store",
			checkFailed,
			fmt.Sprintf("/readyz answers HTTP %d", reply.StatusCode),
			"Check that the Redis in --store is running, or that the data folder's disk has room. The server's log has the cause, under \"not ready\".",
		}, nil
	}
	return diagnosis{"store", checkOK, "it answers the server at " + r.via.URL, ""}, nil
}
