package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"gatehouse/internal/visible"
)

// An output is where a command prints: for a person, or with --json for a script.
type output struct {
	cmd    *cobra.Command
	asJSON bool
}

func (o *output) addJSONFlag() { o.cmd.Flags().BoolVar(&o.asJSON, "json", false, "print JSON") }

// print prints data as JSON if that was asked for, and otherwise what describe writes.
func (o *output) print(data any, describe func(*sheet)) error {
	if o.asJSON {
		return printIndented(o.cmd.OutOrStdout(), data)
	}
	return printSheet(o.cmd.OutOrStdout(), describe)
}

// remark tells the person something, apart from the output that a script reads.
func (o *output) remark(format string, args ...any) {
	_ = printSheet(o.cmd.ErrOrStderr(), func(s *sheet) { s.line(format, args...) })
}

// browse opens a page of the server's, if a person is at the terminal. The link has been printed, so a failure is no loss.
func (o *output) browse(link string) {
	if _, ok := terminalOf(
		o.cmd.OutOrStdout(),
	); ok && !o.asJSON &&
		(strings.HasPrefix(link, "https://") || strings.HasPrefix(link, "http://")) {
		browser.Stdout = nil
		browser.Stderr = nil
		_ = browser.OpenURL(link)
	}
}

// A sheet is output for a person: lines, and rows that align with their
// neighbours. No text put on it can control the terminal or start a new line.
type sheet struct{ out *tabwriter.Writer }

func printSheet(w io.Writer, describe func(*sheet)) error {
	var text bytes.Buffer
	s := &sheet{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	describe(s)
	_ = s.out.Flush() // a buffer does not fail
	_, err := text.WriteTo(w)
	return err
}

func (s *sheet) line(format string, args ...any) {
	_, _ = fmt.Fprintln(s.out, visible.Text(fmt.Sprintf(format, args...)))
}

// row shows an empty cell as "-", so that every row has every column.
func (s *sheet) row(cells ...string) {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		shown[i] = visible.Text(cmp.Or(cell, "-"))
	}
	_, _ = fmt.Fprintln(s.out, strings.Join(shown, "\t"))
}

// printIndented prints v as JSON, with hidden characters as escapes and a line break at the end.
func printIndented(w io.Writer, v any) error {
	text, err := json.Marshal(v, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	var shown bytes.Buffer
	for line := range strings.SplitSeq(string(text), "\n") {
		shown.WriteString(visible.Text(line) + "\n")
	}
	_, err = shown.WriteTo(w)
	return err
}

// inUTC is how every command shows a time. A table names the zone in its heading.
func inUTC(t time.Time) string { return t.UTC().Format(time.DateTime) }

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
