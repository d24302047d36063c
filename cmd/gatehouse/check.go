package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"gatehouse/policy/lint"
	"gatehouse/policy/manifest"
	"gatehouse/server/gateway"
)

// checkReport is what `check --json` prints.
type checkReport struct {
	OK       bool                  `json:"ok"`
	Manifest string                `json:"manifest,omitempty"`
	Errors   []checkError          `json:"errors"`
	Warnings []string              `json:"warnings"`
	Notes    []string              `json:"notes"`
	Tests    []manifest.TestResult `json:"tests"`
	// Findings are also among the warnings and the notes, as sentences.
	Findings []lint.Finding `json:"findings"`
}

type checkError struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitzero"`
	Message string `json:"message"`
}

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the manifest and run its tests",
		Long: "Check reads the manifest, reports every mistake with its line, and runs the entries under tests.\n" +
			"Unless it is offline, it also holds the rules against each connector's real actions and accounts, taken from the\n" +
			"running server if there is one. It warns of rules that do not do what they seem to. Warnings do not fail it.",
		Args: cobra.NoArgs,
	}
	path := manifestFlag(cmd)
	offline := cmd.Flags().Bool("offline", false, "do not contact the connectors")
	publicURL := cmd.Flags().String("public-url", "", "the `URL` at which passkeys must work (default: the running server's)")
	return newRemote(cmd).withJSON().runs(func(r *remote, _ []string) error {
		m, err := gateway.LoadManifest(*path)
		if err != nil {
			if r.asJSON {
				return errors.Join(err, printIndented(cmd.OutOrStdout(), checkReport{Errors: checkErrors(err)}))
			}
			return err
		}
		var known survey
		if !*offline {
			known = surveyConnectors(r, m)
		}
		report := newCheckReport(m, known)
		report.Warnings = append(report.Warnings, passkeyWarnings(r, m, *publicURL)...)
		return errors.Join(report.failure(), r.print(report, func(w *textWriter) { report.describe(w, m) }))
	})
}

func checkErrors(err error) []checkError {
	var problems manifest.Problems
	if !errors.As(err, &problems) {
		return []checkError{{Message: err.Error()}}
	}
	var all []checkError
	for _, p := range problems {
		all = append(all, checkError{p.Place.File, p.Place.Line, p.Message})
	}
	return all
}

func newCheckReport(m *manifest.Manifest, s survey) checkReport {
	r := checkReport{
		OK:       true,
		Manifest: m.Path,
		Notes:    slices.Concat(m.Notes, s.notes),
		Tests:    m.RunTests(s.forTests),
		Findings: lint.Check(m, s.known),
	}
	r.Warnings = append(r.Warnings, s.problems...)
	r.Warnings = append(r.Warnings, sandboxWarnings(m)...)
	for _, slug := range slices.Sorted(maps.Keys(s.unreached)) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the rules of %s were not compared with its actions: %v", slug, s.unreached[slug]))
	}
	for _, f := range r.Findings {
		if f.Note {
			r.Notes = append(r.Notes, f.String())
		} else {
			r.Warnings = append(r.Warnings, f.String())
		}
	}
	for _, t := range r.Tests {
		r.OK = r.OK && t.Passed
		if t.Warning != "" {
			r.Warnings = append(r.Warnings, fmt.Sprintf("%s: %s: %s", t.Place, t.Action, t.Warning))
		}
	}
	return r
}

func (r checkReport) describe(w *textWriter, m *manifest.Manifest) {
	for _, note := range r.Notes {
		w.line("note: %s", note)
	}
	for _, warning := range r.Warnings {
		w.line("warning: %s", warning)
	}
	for _, t := range r.failedTests() {
		w.line("FAIL %s: %s: %s", t.Place, t.Action, t.Failure)
	}
	if r.OK {
		w.line(
			"ok: %s (%s, %s, %s passed)",
			m.Path,
			counted(len(m.Connectors), "connector"),
			counted(len(m.Agents), "agent"),
			counted(len(r.Tests), "test"),
		)
	}
}

func (r checkReport) failedTests() []manifest.TestResult {
	return slices.DeleteFunc(slices.Clone(r.Tests), func(t manifest.TestResult) bool { return t.Passed })
}

func (r checkReport) failure() error {
	if r.OK {
		return nil
	}
	return fmt.Errorf("%d of %s failed", len(r.failedTests()), counted(len(r.Tests), "test"))
}
