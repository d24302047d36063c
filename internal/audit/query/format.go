package query

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"io"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/visible"
)

const writeBuffer = 128 << 10

// WriteJSONL writes an object a line, with hidden characters as JSON escapes. On
// an error from entries, what came before it has been written.
func WriteJSONL(w io.Writer, entries iter.Seq2[*audit.Entry, error]) error {
	out := bufio.NewWriterSize(w, writeBuffer)
	var text []byte
	for e, err := range entries {
		if err != nil {
			return cmp.Or(out.Flush(), err)
		}
		text = e.AppendJSON(text[:0])
		if !isPrintableASCII(text) {
			text = append(text[:0], visible.Text(string(text))...)
		}
		text = append(text, '\n')
		if _, err := out.Write(text); err != nil {
			return err
		}
	}
	return out.Flush()
}

// WriteCSV writes a header and a row for each entry (RFC 4180). It treats an error as WriteJSONL does.
func WriteCSV(w io.Writer, entries iter.Seq2[*audit.Entry, error]) error {
	buffer := bufio.NewWriterSize(w, writeBuffer)
	out := csv.NewWriter(buffer)
	columns := csvColumns()
	flush := func() error {
		out.Flush()
		return cmp.Or(out.Error(), buffer.Flush())
	}
	row := make([]string, len(columns))
	for i, c := range columns {
		row[i] = c.name
	}
	if err := out.Write(row); err != nil {
		return err
	}
	for e, err := range entries {
		if err != nil {
			return cmp.Or(flush(), err)
		}
		for i, c := range columns {
			row[i] = csvCell(c.cell(e))
		}
		if err := out.Write(row); err != nil {
			return err
		}
	}
	return flush()
}

// csvCell spells out hidden characters, and puts an apostrophe before what a
// spreadsheet would take for a formula.
func csvCell(cell string) string {
	if !isPrintableASCII(cell) {
		cell = visible.Text(cell)
	}
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(cell, " "))
	if strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + cell
	}
	return cell
}

// isPrintableASCII reports whether text is all printable ASCII, as nearly all is.
func isPrintableASCII[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

type column struct {
	name string
	cell func(*audit.Entry) string
}

// csvColumns returns the columns in order. A new one goes last, so that none moves for those who read by position.
func csvColumns() []column {
	return []column{
		{"time", func(e *audit.Entry) string { return string(chain.AppendTime(nil, e.Time)) }},
		{"kind", func(e *audit.Entry) string { return e.Kind }},
		{"execution_id", func(e *audit.Entry) string { return e.ExecutionID }},
		{"project", func(e *audit.Entry) string { return e.Project }},
		{"caller", func(e *audit.Entry) string { return e.Caller }},
		{"agent", func(e *audit.Entry) string { return e.Agent }},
		{"client", func(e *audit.Entry) string { return e.Client }},
		{"action", func(e *audit.Entry) string { return e.Action }},
		{"risk", func(e *audit.Entry) string { return e.Risk }},
		{"account", func(e *audit.Entry) string { return e.Account.Label }},
		{"connection_id", func(e *audit.Entry) string { return e.Account.ConnectionID }},
		{"owner_type", func(e *audit.Entry) string { return e.Account.OwnerType }},
		{"decision", func(e *audit.Entry) string { return e.Decision }},
		{"source", func(e *audit.Entry) string { return e.Source }},
		{"rule", func(e *audit.Entry) string { return e.Rule }},
		{"manifest", func(e *audit.Entry) string { return e.Manifest }},
		{"arguments", func(e *audit.Entry) string { return string(e.Arguments) }},
		{"arguments_digest", func(e *audit.Entry) string { return e.ArgumentsDigest }},
		{"arguments_masked", func(e *audit.Entry) string { return strconv.FormatBool(e.ArgumentsMasked) }},
		{"arguments_cut", func(e *audit.Entry) string { return strconv.FormatBool(e.ArgumentsCut) }},
		{"arguments_invalid", func(e *audit.Entry) string { return strconv.FormatBool(e.ArgumentsInvalid) }},
		{"status", func(e *audit.Entry) string { return string(e.Status) }},
		{"reason", func(e *audit.Entry) string { return e.Reason }},
		{"duration_ms", func(e *audit.Entry) string { return strconv.FormatInt(e.DurationMS, 10) }},
		{"approved_by", func(e *audit.Entry) string { return strings.Join(e.ApprovedBy, " ") }},
		{"denied_by", func(e *audit.Entry) string { return e.DeniedBy }},
		{"count", func(e *audit.Entry) string { return strconv.FormatInt(max(e.Count, 1), 10) }},
		{"detail", func(e *audit.Entry) string {
			if len(e.Detail) == 0 {
				return ""
			}
			return string(audit.AppendDetail(nil, e.Detail))
		}},
		{"chain", func(e *audit.Entry) string { return e.Chain }},
		{"seq", func(e *audit.Entry) string { return strconv.FormatInt(e.Seq, 10) }},
		{"arguments_held_key", func(e *audit.Entry) string { return strconv.FormatBool(e.ArgumentsHeldKey) }},
		{"arguments_bytes", func(e *audit.Entry) string {
			if e.ArgumentsBytes == 0 {
				return ""
			}
			return strconv.FormatInt(e.ArgumentsBytes, 10)
		}},
		{"arguments_omitted", func(e *audit.Entry) string { return strconv.FormatBool(e.ArgumentsOmitted) }},
		{"edited_by", func(e *audit.Entry) string { return e.EditedBy }},
		{"edited_arguments", func(e *audit.Entry) string { return string(e.EditedArguments) }},
		{"edited_arguments_digest", func(e *audit.Entry) string { return e.EditedDigest }},
		{"rule_text", func(e *audit.Entry) string { return e.RuleText }},
		{"rule_not_kept", func(e *audit.Entry) string { return strconv.FormatBool(e.RuleNotKept) }},
		{"rule_index", func(e *audit.Entry) string { return strconv.FormatInt(e.RuleIndex, 10) }},
		{"approved_at", func(e *audit.Entry) string {
			if e.ApprovedAt.IsZero() {
				return ""
			}
			return string(chain.AppendTime(nil, e.ApprovedAt))
		}},
		{"note", func(e *audit.Entry) string { return e.Note }},
		{"confirmed", func(e *audit.Entry) string { return e.Confirmed }},
	}
}
