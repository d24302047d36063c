package secrets_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/seal"
)

func ExampleFormatToken() {
	token := secrets.FormatToken("personal", "0123abcd", "the-secret")
	fmt.Println(token)
	fmt.Println(secrets.TokenID(token))
	// Output:
	// gth_personal_0123abcd_the-secret
	// 0123abcd
}

func TestHashIsTheS256OfPKCE(t *testing.T) {
	verifier := oauth2.GenerateVerifier()
	if got, want := secrets.Hash(verifier), oauth2.S256ChallengeFromVerifier(verifier); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestATicketOpensOnlyWithItsKeyForItsPurposeAndInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := seal.NewRandom()
		ticket, err := secrets.SignTicket(key, "setup", "the value", time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		want := func(when string, key *seal.Key, purpose, ticket string, opens bool) {
			t.Helper()
			value, ok := secrets.OpenTicket[string](key, purpose, ticket)
			if ok != opens || (ok && value != "the value") {
				t.Errorf("%s: got %q, %v", when, value, ok)
			}
		}
		want("as it was made", key, "setup", ticket, true)
		want("with another key", seal.NewRandom(), "setup", ticket, false)
		want("for another purpose", key, "client", ticket, false)
		want("changed", key, "setup", "x"+ticket, false)
		time.Sleep(time.Hour)
		want("after its time", key, "setup", ticket, false)
	})
}
