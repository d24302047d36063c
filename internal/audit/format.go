package audit

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"io"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"gatehouse/internal/visible"
)

const writeBuffer = 128 << 10

// WriteJSONL writes an object a line, with hidden characters as JSON escapes. On
// an error from entries, what came before it has been written.
func WriteJSONL(w io.Writer, entries iter.Seq2[*Entry, error]) error {
	out := bufio.NewWriterSize(w, writeBuffer)
	var text []byte
	for e, err := range entries {
		if err == nil {
			text = e.appendJSON(text[:0])
			if !isPlain(text) {
				text = append(text[:0], visible.Text(string(text))...)
			}
			text = append(text, '\n')
			_, err = out.Write(text)
		}
		if err != nil {
			return cmp.Or(out.Flush(), err)
		}
	}
	return out.Flush()
}

// WriteCSV writes a header and a row for each entry, on the terms of WriteJSONL.
func WriteCSV(w io.Writer, entries iter.Seq2[*Entry, error]) error {
	buffer := bufio.NewWriterSize(w, writeBuffer)
	out := csv.NewWriter(buffer)
	columns := csvColumns()
	flush := func() error { out.Flush(); return cmp.Or(out.Error(), buffer.Flush()) }
	row := make([]string, len(columns))
	for i, c := range columns {
		row[i] = c.name
	}
	if err := out.Write(row); err != nil {
		return err
	}
	for e, err := range entries {
		if err == nil {
			for i, c := range columns {
				row[i] = asText(c.cell(e))
			}
			err = out.Write(row)
		}
		if err != nil {
			return cmp.Or(flush(), err)
		}
	}
	return flush()
}

// asText spells out hidden characters, and puts an apostrophe before what a
// spreadsheet would take for a formula.
func asText(cell string) string {
	if !isPlain(cell) {
		cell = visible.Text(cell)
	}
	if first, _ := utf8.DecodeRuneInString(strings.TrimLeft(cell, " ")); strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + cell
	}
	return cell
}

// isPlain reports whether text is all printable ASCII, as nearly all is.
func isPlain[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

type column struct {
	name string
	cell func(*Entry) string
}

func csvColumns() []column {
	return []column{
		{"time", func(e *Entry) string { return string(appendTime(nil, e.Time)) }},
		{"kind", func(e *Entry) string { return e.Kind }},
		{"execution_id", func(e *Entry) string { return e.ExecutionID }},
		{"project", func(e *Entry) string { return e.Project }},
		{"caller", func(e *Entry) string { return e.Caller }},
		{"agent", func(e *Entry) string { return e.Agent }},
		{"client", func(e *Entry) string { return e.Client }},
		{"action", func(e *Entry) string { return e.Action }},
		{"risk", func(e *Entry) string { return e.Risk }},
		{"account", func(e *Entry) string { return e.Account.Label }},
		{"connection_id", func(e *Entry) string { return e.Account.ConnectionID }},
		{"owner_type", func(e *Entry) string { return e.Account.OwnerType }},
		{"decision", func(e *Entry) string { return e.Decision }},
		{"source", func(e *Entry) string { return e.Source }},
		{"rule", func(e *Entry) string { return e.Rule }},
		{"manifest", func(e *Entry) string { return e.Manifest }},
		{"arguments", func(e *Entry) string { return string(e.Arguments) }},
		{"arguments_digest", func(e *Entry) string { return e.ArgumentsDigest }},
		{"arguments_masked", func(e *Entry) string { return strconv.FormatBool(e.ArgumentsMasked) }},
		{"arguments_cut", func(e *Entry) string { return strconv.FormatBool(e.ArgumentsCut) }},
		{"arguments_invalid", func(e *Entry) string { return strconv.FormatBool(e.ArgumentsInvalid) }},
		{"status", func(e *Entry) string { return string(e.Status) }},
		{"reason", func(e *Entry) string { return e.Reason }},
		{"duration_ms", func(e *Entry) string { return strconv.FormatInt(e.DurationMS, 10) }},
		{"approved_by", func(e *Entry) string { return strings.Join(e.ApprovedBy, " ") }},
		{"denied_by", func(e *Entry) string { return e.DeniedBy }},
		{"count", func(e *Entry) string { return strconv.FormatInt(max(e.Count, 1), 10) }},
		{"detail", func(e *Entry) string {
			if len(e.Detail) == 0 {
				return ""
			}
			return string(appendDetail(nil, e.Detail))
		}},
		{"chain", func(e *Entry) string { return e.Chain }},
		{"seq", func(e *Entry) string { return strconv.FormatInt(e.Seq, 10) }},
		{"arguments_held_key", func(e *Entry) string { return strconv.FormatBool(e.ArgumentsHeldKey) }},
		{"arguments_bytes", func(e *Entry) string {
			if e.ArgumentsBytes == 0 {
				return ""
			}
			return strconv.FormatInt(e.ArgumentsBytes, 10)
		}},
		{"arguments_omitted", func(e *Entry) string { return strconv.FormatBool(e.ArgumentsOmitted) }},
	}
}
