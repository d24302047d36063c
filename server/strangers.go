package server

import (
	"net/http"

	"gatehouse/server/flow"
)

// strangers is a router for what anyone may ask. It counts each request on the memory share of its address.
type strangers struct{ server *Server }

// Handle implements oauthserver.Router.
func (s strangers) Handle(pattern string, next http.Handler) {
	opts := s.server.opts
	s.server.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		lease := opts.Broker.Memory().Open(flow.Stranger(opts.Auth.ClientAddr.Network(r)))
		reply := flow.NewReply(w, lease)
		defer reply.Close()
		if err := flow.Admit(lease, r); err != nil {
			flow.Refuse(reply, err)
			return
		}
		next.ServeHTTP(reply, r)
	})
}
