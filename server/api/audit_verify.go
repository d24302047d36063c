package api

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/audit/verify"
	"gatehouse/internal/errkind"
)

// A VerifyRequest asks for the audit log's chains to be checked.
type VerifyRequest struct {
	// Heads are those of an earlier report.
	Heads []chain.Head `json:"heads,omitempty"`
}

// Progress is a line that comes before a report, where that was asked for.
type Progress struct {
	Checked int64 `json:"checked"`
}

// verifies makes a handler of a function that reads what is to be verified.
func (a *API) verifies(read func(request) (verify.Options, error)) handler {
	return handler{out: reflect.TypeFor[verify.Report](), serve: func(w http.ResponseWriter, r request) error {
		if err := r.mustOwn("verify the audit log"); err != nil {
			return err
		}
		progress, err := r.flag("progress")
		if err != nil {
			return err
		}
		what, err := read(r)
		if err != nil {
			return err
		}
		if r.caller, err = r.identify(); err != nil {
			return err
		}
		w.Header().Set("Content-Type", jsonType)
		return a.stream(w, r, func(out io.Writer) error {
			if progress {
				control := http.NewResponseController(w)
				_ = control.EnableFullDuplex() // archives are read meanwhile; HTTP/2 needs no asking
				w.Header().Set("Content-Type", jsonlType)
				what.Progress = func(records int64) {
					writeLine(out, Progress{records})
					_ = control.Flush()
				}
			}
			report, err := verify.Log(r.Context(), a.audit, what)
			if err == nil {
				writeLine(out, report)
			}
			return err
		})
	}}
}

func readVerifyRequest(r request) (verify.Options, error) {
	var in VerifyRequest
	err := r.readBody(r.Body, &in)
	return verify.Options{Heads: in.Heads}, err
}

// readArchives takes a VerifyRequest on the first line, and archives after it.
func (a *API) readArchives(r request) (what verify.Options, err error) {
	if what.Alone, err = r.flag("alone"); err != nil {
		return what, err
	}
	body := r.upload()
	dec := jsontext.NewDecoder(io.LimitReader(body, a.opts.MaxRequest))
	var in VerifyRequest
	if first, err := dec.ReadValue(); err != nil || decodeBody(first, &in) != nil {
		return what, errkind.Errorf(errkind.ErrInvalid, `the body must be a line such as {} or {"heads": […]}, and then the archives`)
	}
	archives := bufio.NewReader(io.MultiReader(bytes.NewReader(dec.UnreadBuffer()), body))
	_, _ = archives.ReadSlice('\n') // the rest of the first line
	what.Heads = in.Heads
	what.Archives = archives
	return what, nil
}
