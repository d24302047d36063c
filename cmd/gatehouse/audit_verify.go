package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/audit/verify"
	"gatehouse/internal/rawjson"
	"gatehouse/server/api"
)

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [ARCHIVE]...",
		Short: "Check that no record was edited, removed or moved",
		Long: "Verify checks every hash chain, and fails if one is broken.\n" +
			"It checks each chain's end against the signed head that the server keeps in its data folder.\n" +
			"Given the heads of an earlier run, it also finds a whole data folder that was put back to an older copy.\n" +
			"Given archives, it also checks them, and that with the store they hold every record.",
		Example: "  gatehouse audit verify --json > monday.json\n" +
			"  gatehouse audit verify --heads monday.json\n  gatehouse audit verify archives/*.jsonl",
	}
	headsFile := cmd.Flags().String("heads", "", "a `file` that holds what an earlier verify --json printed")
	alone := cmd.Flags().Bool("alone", false, "check each archive by itself, and not the store")
	shown := progressFlag(cmd)
	return newRemote(cmd).withJSON().runs(func(r *remote, archives []string) (err error) {
		if *alone && len(archives) == 0 {
			return exit(exitUsage, "--alone is for archives; name at least one")
		}
		var req api.VerifyRequest
		if *headsFile != "" || cmd.Flags().Changed("heads") {
			if req.Heads, err = readHeads(*headsFile); err != nil {
				return fmt.Errorf(
					"no heads can be read from %q (%w); name a file that holds the output of `gatehouse audit verify --json`",
					*headsFile,
					err,
				)
			}
		}
		report, err := requestVerification(r, req, archives, *alone, newProgress(cmd, *shown, "records checked"))
		if err != nil {
			return err
		}
		err = r.print(report, func(w *textWriter) { describeReport(w, report, len(req.Heads), len(archives), *alone) })
		if err == nil && !report.OK {
			err = errors.New("the audit log is not as it was written; keep a copy of the data folder, and compare it with a backup")
		}
		return err
	})
}

func requestVerification(r *remote, req api.VerifyRequest, archives []string, alone bool, p *progress) (report verify.Report, _ error) {
	defer p.end()
	path := "/v1/audit/verify?progress=true"
	in := any(req)
	if len(archives) > 0 {
		parts := []io.Reader{bytes.NewReader(rawjson.Marshal(req)), strings.NewReader("\n")}
		for _, name := range archives {
			file, err := openArchive(name)
			if err != nil {
				return report, err
			}
			defer file.Close()
			parts = append(parts, file)
		}
		path = fmt.Sprint("/v1/audit/archive/verify?progress=true&alone=", alone)
		in = io.MultiReader(parts...)
	}
	body, err := r.requestBody(http.MethodPost, path, in)
	if err != nil {
		return report, err
	}
	defer body.Close()
	var last []byte
	err = eachLine(body, func(line []byte) error {
		var sofar api.Progress
		if json.Unmarshal(line, &sofar) == nil && sofar.Checked > 0 {
			p.reach(sofar.Checked)
		} else {
			last = line
		}
		return nil
	})
	if err == nil && json.Unmarshal(last, &report) != nil {
		err = errors.New("the server's reply ended without a report; check that it is still running")
	}
	return report, err
}

func readHeads(path string) ([]chain.Head, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	var earlier verify.Report
	if err := json.Unmarshal(text, &earlier); err != nil {
		return nil, err
	}
	if len(earlier.Heads) == 0 {
		return nil, errors.New("it lists none")
	}
	return earlier.Heads, nil
}

func describeReport(w *textWriter, report verify.Report, earlierHeads, archives int, alone bool) {
	for _, p := range report.Problems {
		w.line("FAIL %s", p)
	}
	if !report.OK {
		return
	}
	if alone {
		w.line("ok: %s in %s", counted(int(report.Records), "record"), counted(archives, "archive"))
		return
	}
	w.line("ok: %s in %s", counted(int(report.Records), "record"), counted(len(report.Heads), "chain"))
	if archives > 0 {
		w.line("The store and the %s given hold every record.", counted(archives, "archive"))
	} else if report.Archived > 0 {
		w.line("To check the %s too, name the archive files.", counted(int(report.Archived), "archived record"))
	}
	if earlierHeads > 0 {
		w.line("Nothing was cut off before the %s given.", counted(earlierHeads, "head"))
	} else {
		w.line("To find a data folder that was put back to an older copy too, keep the output of --json elsewhere for --heads.")
	}
}
