package gateway

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"gatehouse/internal/egress"
)

// NewGuard returns the guard of outbound requests, which uses the proxy that the environment names.
func NewGuard() *egress.Guard { return egress.New(egress.Options{Proxy: http.ProxyFromEnvironment}) }

// CheckOutbound refuses values of HTTPS_PROXY and SSL_CERT_FILE that Go would silently ignore.
func CheckOutbound() error {
	if err := checkProxy(cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy"))); err != nil {
		return err
	}
	return checkCertFile(os.Getenv("SSL_CERT_FILE"))
}

func checkProxy(address string) error {
	if address == "" {
		return nil
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	proxy, err := url.Parse(address)
	if err == nil && proxy.Host != "" && (proxy.Scheme == "http" || proxy.Scheme == "https") {
		return nil
	}
	// The message does not quote the address, because it may hold a password.
	return errors.New("HTTPS_PROXY must be an http or https address, such as http://proxy.example.com:3128, " +
		"with any user and password percent-encoded")
}

func checkCertFile(path string) error {
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("SSL_CERT_FILE: %w", err)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(text) {
		return fmt.Errorf("SSL_CERT_FILE: %s holds no certificate: it must be PEM, with a line -----BEGIN CERTIFICATE-----", path)
	}
	return nil
}
