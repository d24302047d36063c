package main

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"gatehouse/broker"
	"gatehouse/internal/egress"
	"gatehouse/policy/manifest"
)

func newGuard() *egress.Guard { return egress.New(egress.Options{Proxy: http.ProxyFromEnvironment}) }

// newProber reaches a manifest's connectors with no server, until done is called.
func newProber(m *manifest.Manifest, dataFlag string) (_ broker.Prober, done func()) {
	box := commandSandbox(m, dataFlag)
	providers := newProviders(defaultSettings(), box)
	return broker.Prober{Providers: providers, Guard: newGuard(), MaxSpec: broker.DefaultMaxSpec}, func() {
		for _, p := range providers {
			p.Close()
		}
		box.Close()
	}
}

// checkOutbound refuses the proxy and the roots that Go would pass over in silence.
func checkOutbound() error {
	if address := cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy")); address != "" {
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		// The message does not quote it, because it may hold a password.
		if proxy, err := url.Parse(address); err != nil || proxy.Host == "" || proxy.Scheme != "http" && proxy.Scheme != "https" {
			return errors.New(
				"HTTPS_PROXY must be an http or https address, such as http://proxy.example.com:3128, with any user and password percent-encoded",
			)
		}
	}
	if path := os.Getenv("SSL_CERT_FILE"); path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("SSL_CERT_FILE: %w", err)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(text) {
			return fmt.Errorf("SSL_CERT_FILE: %s holds no certificate: it must be PEM, with a line -----BEGIN CERTIFICATE-----", path)
		}
	}
	return nil
}
