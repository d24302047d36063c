package gatewaytest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// authority is a private CA that the harness's clients trust, and that a gateway does not until it is told to.
var authority = sync.OnceValue(func() tls.Certificate {
	return issue(
		&x509.Certificate{
			Subject:               pkix.Name{CommonName: "Harness CA"},
			IsCA:                  true,
			BasicConstraintsValid: true,
			KeyUsage:              x509.KeyUsageCertSign,
		},
		nil,
	)
})

// issue signs a certificate for a new key, with that key if there is no issuer.
func issue(template *x509.Certificate, issuer *tls.Certificate) tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(24 * time.Hour)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// Trusting returns a client's TLS settings that trust what Certify issues.
func Trusting() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(authority().Leaf)
	return &tls.Config{RootCAs: roots}
}

// Certify issues a new certificate for 127.0.0.1, *.example.test and any further hosts. It writes
// fullchain.pem and key.pem into a folder, with the private CA's ca.pem.
func Certify(t T, dir string, hosts ...string) tls.Certificate {
	t.Helper()
	ca := authority()
	issued := issue(
		&x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: append([]string{"*.example.test"}, hosts...)},
		&ca,
	)
	for name, block := range map[string]*pem.Block{
		"ca.pem":        {Type: "CERTIFICATE", Bytes: ca.Leaf.Raw},
		"fullchain.pem": {Type: "CERTIFICATE", Bytes: issued.Leaf.Raw},
		"key.pem":       {Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(issued.PrivateKey))},
	} {
		Check(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	return issued
}
