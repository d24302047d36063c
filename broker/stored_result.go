package broker

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

// A storedResult is a Result in the form that is sealed for an approved call, or sent to another replica.
type storedResult struct {
	// Method says what shape the Body has.
	Method  string         `json:"method"`
	Outcome Outcome        `json:"outcome"`
	Body    jsontext.Value `json:"body,omitzero"`
	Error   *wire.Error    `json:"error,omitzero"`
	Text    string         `json:"text,omitempty"`
}

func encodeResult(r *Result, method string) []byte {
	stored := storedResult{Method: method, Outcome: r.Outcome, Error: r.Error, Text: r.Text}
	if r.Body != nil {
		stored.Body = r.Body.JSON()
	}
	return rawjson.Marshal(&stored)
}

func decodeResult(data []byte) (_ *Result, method string, _ error) {
	var stored storedResult
	// The body is the downstream's, and is passed on even where it is not strict JSON.
	if err := json.Unmarshal(data, &stored, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, "", err
	}
	return &Result{Outcome: stored.Outcome, Body: rawjson.Fields(stored.Body), Error: stored.Error, Text: stored.Text}, stored.Method, nil
}
