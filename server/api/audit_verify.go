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

// replyVerification makes a handler of a function that reads what is to be verified.
func (a *API) replyVerification(read func(request) (verify.Options, error)) handler {
	return handler{out: reflect.TypeFor[verify.Report](), serve: func(w http.ResponseWriter, r request) error {
		if err := r.requireOwner("verify the audit log"); err != nil {
			return err
		}
		progress, err := r.boolParam("progress")
		if err != nil {
			return err
		}
		opts, err := read(r)
		if err != nil {
			return err
		}
		if r.caller, err = r.reauthenticate(); err != nil {
			return err
		}
		w.Header().Set("Content-Type", jsonType)
		return a.stream(w, r, func(out io.Writer) error {
			if progress {
				control := http.NewResponseController(w)
				_ = control.EnableFullDuplex() // archives are read meanwhile; HTTP/2 needs no asking
				w.Header().Set("Content-Type", jsonlType)
				opts.Progress = func(records int64) {
					writeLine(out, Progress{records})
					_ = control.Flush()
				}
			}
			report, err := verify.Log(r.Context(), a.audit, opts)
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
func (a *API) readArchives(r request) (opts verify.Options, err error) {
	if opts.Alone, err = r.boolParam("alone"); err != nil {
		return opts, err
	}
	body := r.upload()
	dec := jsontext.NewDecoder(io.LimitReader(body, a.opts.MaxRequest))
	var in VerifyRequest
	if first, err := dec.ReadValue(); err != nil || decodeBody(first, &in) != nil {
		return opts, errkind.Errorf(errkind.ErrInvalid, `the body must be a line such as {} or {"heads": […]}, and then the archives`)
	}
	archives := bufio.NewReader(io.MultiReader(bytes.NewReader(dec.UnreadBuffer()), body))
	_, _ = archives.ReadSlice('\n') // the rest of the first line
	opts.Heads = in.Heads
	opts.Archives = archives
	return opts, nil
}
