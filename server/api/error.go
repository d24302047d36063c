package api

import (
	"net/http"

	"gatehouse/internal/httperr"
	"gatehouse/internal/memory"
	"gatehouse/server/flow"
)

// Failure is the body of every error.
type Failure struct {
	Error Problem `json:"error"`
}

// A Problem has a Code for programs, which is stable, and a Message for people.
type Problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// failure returns the status and the body that answer an error. One of no known kind is logged, and not shown.
func (a *API) failure(r *http.Request, err error) (int, Failure) {
	answer := httperr.Of(err)
	if answer.Message == "" {
		answer.Message = "Gatehouse could not finish the request: try again; its log has the cause"
		if r.Context().Err() == nil {
			a.opts.Log.Error().Err(err).Str("route", r.Pattern).Msg("an API request failed")
		}
	}
	return answer.Status, Failure{Error: Problem{Code: answer.Code, Message: answer.Message}}
}

func (a *API) writeError(w http.ResponseWriter, r *http.Request, err error) {
	status, body := a.failure(r, err)
	switch {
	case memory.Busy(err):
		w.Header().Set("Retry-After", flow.RetryAfter)
	case status == http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="gatehouse"`)
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "60")
	}
	writeJSON(w, status, body)
}
