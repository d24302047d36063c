package server

import (
	"net/http"

	"gatehouse/server/flow"
)

// A publicRouter adds routes that need no credential. Since there is no caller, it counts each request on the
// memory share of the client's address.
type publicRouter struct{ server *Server }

// Handle implements oauthserver.Router.
func (s publicRouter) Handle(pattern string, next http.Handler) {
	opts := s.server.opts
	s.server.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		lease := opts.Core.Memory.Budget.Open(flow.AddressOwner(opts.Core.Auth.ClientAddr.Network(r)))
		reply := flow.NewReply(w, lease)
		defer reply.Close()
		if err := flow.Admit(lease, r); err != nil {
			flow.Refuse(reply, err)
			return
		}
		next.ServeHTTP(reply, r)
	})
}
