// Package seal encrypts, signs and digests under the deployment's key. It must
// not know what it protects.
//
// Everything is keyed from one random data key, which the store holds sealed
// under the master key. Changing the master key means sealing that one record
// again: what was sealed, signed or chained before stays valid.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"strings"
)

const (
	keySize = 32
	// scheme is the first byte of every sealed value, and names how it was sealed: AES-256-GCM
	// with a random nonce.
	scheme = 1
)

// ErrCannotOpen means that a value was changed, or was sealed with another key
// or context.
var ErrCannotOpen = errors.New("the sealed value is damaged, or belongs to another key or record")

// Key is safe for concurrent use.
type Key struct {
	aead cipher.AEAD
	// derive returns the subkey for a label. As a closure it keeps the secret out
	// of anything that prints a Key.
	derive func(label string) []byte
}

// NewRandom returns a key that is stored nowhere.
func NewRandom() *Key { return newKey(randomSecret()) }

func randomSecret() []byte {
	secret := make([]byte, keySize)
	_, _ = rand.Read(secret) // documented never to fail
	return secret
}

func newKey(secret []byte) *Key {
	derive := func(label string) []byte {
		h := hmac.New(sha256.New, secret)
		h.Write([]byte(label))
		return h.Sum(nil)
	}
	// Neither can fail with a 32-byte key.
	block, _ := aes.NewCipher(derive("seal"))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return &Key{aead: aead, derive: derive}
}

// Seal encrypts plain. The context names where the value belongs, so that it
// cannot be moved to another record.
func (k *Key) Seal(plain []byte, context string) []byte {
	return k.aead.Seal([]byte{scheme}, nil, plain, []byte(context)) //nolint:gosec // this AEAD draws its own nonce
}

// Open decrypts what Seal returned for the same context.
func (k *Key) Open(sealed []byte, context string) ([]byte, error) {
	if len(sealed) == 0 || sealed[0] != scheme {
		return nil, ErrCannotOpen
	}
	plain, err := k.aead.Open(nil, nil, sealed[1:], []byte(context))
	if err != nil {
		return nil, ErrCannotOpen
	}
	return plain, nil
}

// Sign returns payload and its signature as URL-safe text. Anyone can read the
// payload.
func (k *Key) Sign(purpose string, payload []byte) string {
	h := hmac.New(sha256.New, k.derive("sign/"+purpose))
	h.Write(payload)
	return base64.RawURLEncoding.EncodeToString(payload) + "." + base64.RawURLEncoding.EncodeToString(h.Sum(nil))
}

// Verify returns the payload of exactly what Sign returned for the same purpose.
func (k *Key) Verify(purpose, signed string) ([]byte, bool) {
	encoded, _, _ := strings.Cut(signed, ".")
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || !hmac.Equal([]byte(k.Sign(purpose, payload)), []byte(signed)) {
		return nil, false
	}
	return payload, true
}

// Digest returns a keyed digest of the parts in hex. Moving bytes from one part
// to the next changes it.
func (k *Key) Digest(purpose string, parts ...[]byte) string {
	return hex.EncodeToString(k.digestOf(purpose, parts).Sum(nil))
}

// DigestWritten is Digest with one more part, which need not be held in memory.
// It calls last twice, and that must write the same both times.
func (k *Key) DigestWritten(purpose string, last func(io.Writer), parts ...[]byte) string {
	var length byteCount
	last(&length)
	h := k.digestOf(purpose, parts)
	h.Write(binary.BigEndian.AppendUint64(nil, uint64(length)))
	last(h)
	return hex.EncodeToString(h.Sum(nil))
}

type byteCount uint64

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

// digestOf returns an HMAC that has been given each part after its length.
func (k *Key) digestOf(purpose string, parts [][]byte) hash.Hash {
	h := hmac.New(sha256.New, k.derive("digest/"+purpose))
	for _, part := range parts {
		h.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		h.Write(part)
	}
	return h
}

// MAC returns an HMAC-SHA-256 keyed for the purpose, for callers that digest
// many values and Reset it between them.
func (k *Key) MAC(purpose string) hash.Hash {
	return hmac.New(sha256.New, k.derive("mac/"+purpose))
}
