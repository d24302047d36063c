package sign

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"gatehouse/tools"
)

// clientCertificate reads a certificate chain and its private key from one PEM text, in either order.
func clientCertificate(secret string) (*tools.Credential, error) {
	var key *pem.Block
	var certified bool
	for block, rest := pem.Decode([]byte(secret)); block != nil; block, rest = pem.Decode(rest) {
		certified = certified || block.Type == "CERTIFICATE"
		if key == nil && strings.HasSuffix(block.Type, "PRIVATE KEY") {
			key = block
		}
	}
	switch {
	case key == nil || !certified:
		return nil, errors.New("the credential must hold a certificate and its private key, both as PEM: join them, " +
			"as `cat client.crt client.key` does")
	case key.Type == "ENCRYPTED PRIVATE KEY" || key.Headers["Proc-Type"] != "":
		return nil, errors.New("the private key has a passphrase: remove it with `openssl pkey -in client.key`, " +
			"since Gatehouse seals the key itself")
	}
	pair, err := tls.X509KeyPair([]byte(secret), []byte(secret))
	if err != nil { // its text may quote the block
		return nil, errors.New("the private key does not go with the first certificate, or one of them is damaged: " +
			"put the client's own certificate before its issuers'")
	}
	if end := pair.Leaf.NotAfter; time.Now().After(end) {
		return nil, fmt.Errorf("the certificate expired on %s: give a current one", end.Format(time.DateOnly))
	}
	block := strings.TrimSpace(string(pem.EncodeToMemory(key)))
	c := tools.NewCredential("", "", "", block, strings.ReplaceAll(block, "\n", "\r\n"), base64.StdEncoding.EncodeToString(key.Bytes))
	c.Certificate = &pair
	return c, nil
}
