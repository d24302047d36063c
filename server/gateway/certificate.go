package gateway

import (
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"
)

// reloadingTLSConfig serves the certificate in two PEM files. It reads them again as clients
// connect, at most once a second, so a renewal needs no restart.
func reloadingTLSConfig(certFile, keyFile string, log zerolog.Logger) (*tls.Config, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("--tls-cert and --tls-key go together: give both, or neither")
	}
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key must be PEM files of a certificate chain and its key: %w", err)
	}
	var current atomic.Pointer[tls.Certificate]
	current.Store(&first)
	reread := &rate.Sometimes{Interval: time.Second}
	warn := &rate.Sometimes{Interval: time.Minute}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		reread.Do(func() {
			renewed, err := tls.LoadX509KeyPair(certFile, keyFile)
			if err != nil {
				warn.Do(func() { log.Warn().Err(err).Msg("certificate not reloaded; the last good one is in use") })
				return
			}
			current.Store(&renewed)
		})
		return current.Load(), nil
	}}, nil
}
