package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// Presenting is Client's transport, but shows a certificate to one https origin and to no other. Those
// connections and TLS sessions are its alone, and are closed when life ends.
func (g *Guard) Presenting(life context.Context, s Scope, origin *url.URL, certificate *tls.Certificate) http.RoundTripper {
	t := g.Client(s).Transport.(*transport)
	t.ownHost = hostOf(origin)
	t.own = newPool(g, t.poolFor(t.ownHost).allowed, &tls.Config{
		RootCAs:              g.opts.RootCAs,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil },
	})
	context.AfterFunc(life, t.own.closeIdle)
	return t
}

// CertificateRefused reports whether err is a server's TLS alert about the client's
// certificate. Under TLS 1.3 that arrives after the request was written, but the server has not read it.
func CertificateRefused(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate")
}
