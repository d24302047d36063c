package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
)

func newAuditCommand() *cobra.Command {
	return commandGroup("audit", "Read, verify and archive the audit log",
		newAuditListCommand(), newAuditShowCommand(), newTailCommand(), newExportCommand(), newVerifyCommand(), newArchiveCommand())
}

// filterFlags adds the filters, and returns what makes a query of them and of further names and values.
func filterFlags(cmd *cobra.Command) (query func(pairs ...string) string) {
	flags := cmd.Flags()
	params := map[string]*string{
		"project":      flags.String("project", "", "only this project's entries"),
		"caller":       flags.String("caller", "", "only those of user:EMAIL or agent:NAME"),
		"connector":    flags.String("connector", "", "only calls to this connector"),
		"account":      flags.String("account", "", "only calls as the account with this label or id"),
		"status":       flags.String("status", "", "only calls with this status, such as ok, denied or unknown"),
		"execution_id": flags.String("execution-id", "", "only this call"),
		"since":        flags.String("since", "", "only from this date (UTC), RFC 3339 time, or time ago such as 7d"),
		"until":        flags.String("until", "", "only before this date, time, or time ago"),
	}
	return func(pairs ...string) string {
		for name, value := range params {
			pairs = append(pairs, name, *value)
		}
		query := url.Values{}
		for pair := range slices.Chunk(pairs, 2) {
			if pair[1] != "" {
				query.Set(pair[0], pair[1])
			}
		}
		return "?" + query.Encode()
	}
}

func newAuditListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ls",
		Short:   "List audit entries, newest first",
		Example: "  gatehouse audit ls --status denied --since 24h",
		Args:    cobra.NoArgs,
	}
	withFilters := filterFlags(cmd)
	limit := cmd.Flags().IntP("limit", "n", 50, "how many to list, 1,000 at most")
	cursor := cmd.Flags().String("cursor", "", "go on where an earlier list ended")
	return newRemote(cmd).withJSON().runs(func(r *remote, _ []string) error {
		page, err := requestJSON[query.Page](
			r,
			http.MethodGet,
			"/v1/audit"+withFilters("limit", strconv.Itoa(*limit), "cursor", *cursor),
			nil,
		)
		if err != nil {
			return err
		}
		err = r.print(page, func(w *textWriter) {
			if len(page.Entries) == 0 {
				w.line("No entries match.")
				return
			}
			w.row("TIME (UTC)", "STATUS", "PROJECT", "CALLER", "ACTION", "ACCOUNT", "EXECUTION ID")
			for _, e := range page.Entries {
				w.row(entryCells(e)...)
			}
		})
		if page.Next != "" && !r.asJSON {
			r.remark("For older entries, add --cursor %s", page.Next)
		}
		if err == nil && page.Damaged {
			err = query.ErrDamaged
		}
		return err
	})
}

func entryCells(e *audit.Entry) []string {
	status := string(e.Status)
	if e.Count > 1 {
		status += fmt.Sprintf(" ×%d", e.Count)
	}
	action := e.Action
	if e.Kind != audit.KindCall {
		action = "(" + strings.TrimSpace(e.Kind+" "+e.Detail["email"]) + ")"
	}
	return []string{inUTC(e.Time), status, e.Project, e.Caller, action, e.Account.Label, e.ExecutionID}
}

func newTailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tail",
		Short:   "Print the latest audit entries, and new ones as they come",
		Long:    "Tail prints a call when it is refused, is held, has run for a second, or ends. Ctrl-C stops it.",
		Example: "  gatehouse audit tail --caller agent:triage",
		Args:    cobra.NoArgs,
	}
	withFilters := filterFlags(cmd)
	limit := cmd.Flags().IntP("limit", "n", 10, "how many earlier entries to begin with")
	return newRemote(cmd).withJSON().runs(func(r *remote, _ []string) error {
		body, err := r.requestBody(http.MethodGet, "/v1/audit/tail"+withFilters("limit", strconv.Itoa(*limit)), nil)
		if err != nil {
			return err
		}
		defer body.Close()
		err = eachLine(body, func(line []byte) error {
			if r.asJSON {
				_, err := cmd.OutOrStdout().Write(line)
				return err
			}
			var e audit.Entry
			if err := json.Unmarshal(line, &e); err != nil {
				return err
			}
			cells := entryCells(&e)
			cells[1] = fmt.Sprintf("%-16s", cmp.Or(cells[1], "-"))
			return printText(cmd.OutOrStdout(), func(w *textWriter) { w.row(cells...) })
		})
		if cmd.Context().Err() != nil {
			return nil // an interrupt is how a tail ends
		}
		return cmp.Or(err, exit(exitUnreachable, "the server has stopped; run the command again when it is back"))
	})
}

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print the audit log, oldest first",
		Example: `  gatehouse audit export --format csv --since 2027-01-01 --caller agent:triage > triage.csv`,
		Args:    cobra.NoArgs,
	}
	withFilters := filterFlags(cmd)
	shown := progressFlag(cmd)
	format := cmd.Flags().String("format", "jsonl", "jsonl or csv")
	return newRemote(cmd).withJSON().runs(func(r *remote, _ []string) error {
		if r.asJSON && *format != "jsonl" {
			return exit(exitUsage, "--json means --format jsonl; keep one of the two")
		}
		body, err := r.requestBody(http.MethodGet, "/v1/audit/export"+withFilters("format", *format), nil)
		if err != nil {
			return err
		}
		defer body.Close()
		_, watching := terminalOf(cmd.OutOrStdout())
		p := newProgress(cmd, *shown && !watching, "lines exported")
		defer p.end()
		if _, err := io.Copy(cmd.OutOrStdout(), io.TeeReader(body, p)); err != nil {
			return fmt.Errorf(
				"the export is incomplete (%w); see its last line and the server's log, and run `gatehouse audit verify`",
				err,
			)
		}
		return nil
	})
}
