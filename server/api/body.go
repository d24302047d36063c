package api

import (
	"cmp"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/egress"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
)

// readBody decodes the request's body, which it reads from the given reader.
func (r request) readBody(body io.Reader, into any) error {
	text, err := r.cost.ReadAll(r.Context(), body, r.ContentLength)
	switch {
	case errors.Is(err, egress.ErrTooLarge):
		return errkind.Errorf(errkind.ErrTooLarge, "the body is larger than %s: send less, or start the server with a higher --max-request",
			humanize.IBytes(uint64(r.cost.Limit)))
	case memory.Refused(err):
		return err
	case err != nil:
		return errkind.Errorf(errkind.ErrInvalid, "the body did not arrive whole: send it again")
	}
	return decodeBody(text, into)
}

// maxBodyFields is more than any route takes.
const maxBodyFields = 100

// decodeBody decodes JSON strictly, and treats an empty text as {}. Its errors quote no value, which could be a secret.
func decodeBody(text []byte, into any) error {
	if len(text) == 0 {
		return nil
	}
	// The decoder's own check for repeated names takes ten times the size of large arguments.
	err := json.Unmarshal(text, into, json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true))
	if err == nil && jsontext.Value(text).Kind() == '{' {
		err = refuseRepeats(text)
	}
	semantic, isSemantic := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return nil
	case !isSemantic:
		return errkind.Errorf(errkind.ErrInvalid, "the body cannot be read: %s", rawjson.Explain(err))
	case errors.Is(err, json.ErrUnknownName):
		return errkind.Errorf(
			errkind.ErrInvalid,
			"this route takes no field %.80q: check its spelling and case",
			semantic.JSONPointer.LastToken(),
		)
	case semantic.JSONPointer == "":
		return errkind.Errorf(errkind.ErrInvalid, "the body must be a JSON object")
	}
	return errkind.Errorf(errkind.ErrInvalid, "the value at %.80q has the wrong type", semantic.JSONPointer)
}

// refuseRepeats refuses a body with a repeated name at any depth. It leaves a call's arguments to the broker.
func refuseRepeats(body []byte) error {
	fields, err := rawjson.SplitWithin(body, maxBodyFields)
	if err != nil {
		return err
	}
	for _, field := range fields.Without("args") {
		if _, err := rawjson.Parse(field.Value, math.MaxInt); err != nil {
			return err
		}
	}
	return nil
}

// A checkAtEOF is an empty reader that fails if the function does. Placed after a body, it runs once that has been read.
type checkAtEOF func() error

func (check checkAtEOF) Read([]byte) (int, error) { return 0, cmp.Or(check(), io.EOF) }

func writeJSON(w http.ResponseWriter, status int, body any) {
	text := append(rawjson.Marshal(body), '\n')
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("Content-Length", strconv.Itoa(len(text))) // so that a refusal is whole while its request still arrives
	w.WriteHeader(status)
	_, _ = w.Write(text) // fails only when the client has gone
}

func writeLine(w io.Writer, v any) {
	_, _ = w.Write(append(rawjson.Marshal(v), '\n')) // fails only when the client has gone
}
