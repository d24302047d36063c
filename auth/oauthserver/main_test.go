package oauthserver_test

import (
	"testing"

	"gatehouse/auth/internal/testserver"
)

const (
	callback = testserver.Callback
	verifier = testserver.Verifier
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
