package api

import (
	"errors"
	"net/http"

	"gatehouse/auth"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/policy"
	"gatehouse/server/flow"
)

// authenticated serves only callers with an API token, and only while their share of memory has room for the request.
// It turns an error from serve into the reply.
func (a *API) authenticated(serve func(http.ResponseWriter, request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		caller, err := a.authenticate(r)
		if err != nil {
			a.writeError(w, r, err)
			return
		}
		lease := a.core.Memory.Lease(caller)
		reply := flow.NewReply(w, lease)
		defer reply.Close()
		err = flow.Admit(lease, r)
		if err == nil {
			leased := r.WithContext(memory.With(r.Context(), lease))
			err = serve(reply, a.newRequest(reply, leased, caller))
		}
		bodyRefused := r.ContentLength != 0 && (memory.Refused(err) || errors.Is(err, errkind.ErrTooLarge))
		switch {
		case bodyRefused:
			// The client may still be sending, and needs time to read the refusal before the connection closes.
			w.Header().Set("Connection", "close")
			a.writeError(reply, r, err)
			lease.Close()
			flow.Linger(reply, r)
		case err != nil:
			a.writeError(reply, r, err)
		}
	})
}

// authenticate returns the caller whose API token the request carries. A failure counts against the limit on anonymous requests.
func (a *API) authenticate(r *http.Request) (*policy.Caller, error) {
	token := auth.BearerToken(r)
	caller, err := a.auth.Callers.Authenticate(token, auth.API)
	if token == "" {
		err = errkind.Errorf(
			errkind.ErrUnauthenticated,
			"send an API token as `Authorization: Bearer TOKEN`: `gatehouse tokens create --audience api` makes one",
		)
	}
	if err == nil {
		return caller, nil
	}
	if throttled := a.auth.Anonymous.Admit(r); throttled != nil {
		return nil, throttled
	}
	return nil, err
}
