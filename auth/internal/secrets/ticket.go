package secrets

import (
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/seal"
)

// A ticket is a signed value that a client or a link carries for us, so that we need not store it.
type ticket[T any] struct {
	Value   T     `json:"v"`
	Expires int64 `json:"e"`
}

// SignTicket returns a text from which [OpenTicket] recovers value, for the same purpose and until ttl has passed.
// Whoever holds the text can read the value, but cannot change it.
func SignTicket[T any](key *seal.Key, purpose string, value T, ttl time.Duration) (string, error) {
	payload, err := json.Marshal(ticket[T]{Value: value, Expires: time.Now().Add(ttl).Unix()})
	if err != nil {
		return "", err
	}
	return key.Sign(purpose, payload), nil
}

// OpenTicket returns the value in a ticket. It reports false if the ticket is forged, has expired or is for another purpose.
func OpenTicket[T any](key *seal.Key, purpose, signed string) (value T, ok bool) {
	payload, ok := key.Verify(purpose, signed)
	if !ok {
		return value, false
	}
	var opened ticket[T]
	if err := json.Unmarshal(payload, &opened); err != nil {
		return value, false
	}
	return opened.Value, time.Now().Unix() < opened.Expires
}
