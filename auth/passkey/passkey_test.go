package passkey

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/store/storetest"
)

func TestWhichPublicURLsAllowPasskeys(t *testing.T) {
	for address, want := range map[string]string{
		"https://gatehouse.example.com":      "<nil>",
		"https://Gatehouse.example.com:8443": "<nil>",
		"http://localhost:7420":              "<nil>",
		"http://gatehouse.localhost":         "<nil>",
		"http://127.0.0.1:7420":              "--public-url http://localhost:7420",
		"http://[::1]":                       "--public-url http://localhost",
		"https://192.0.2.7":                  "IP address",
		"http://gatehouse.example.com":       "plain http",
		"https://gatehouse":                  "not a full domain name",
		"gatehouse.example.com":              "is not an address",
	} {
		if got := fmt.Sprint(CheckURL(address)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestAChallengeIsForOneHolderAndSubjectAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := newChallengeTable(storetest.Open(t))
		ana := Holder{ID: "ana", Epoch: "1"}
		open := func() string {
			challenge, err := table.open(t.Context(), ana, "pay")
			if err != nil {
				t.Fatal(err)
			}
			return base64.RawURLEncoding.EncodeToString(challenge)
		}
		expect := func(what string, h Holder, subject, challenge string, want error) {
			t.Helper()
			if err := table.spend(t.Context(), h, subject, challenge); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", what, err, want)
			}
		}
		challenge := open()
		expect("another subject", ana, "pay more", challenge, errNoChallenge)
		expect("another holder", Holder{ID: "bo", Epoch: "1"}, "pay", challenge, errNoChallenge)
		expect("another epoch", Holder{ID: "ana", Epoch: "2"}, "pay", challenge, errNoChallenge)
		expect("the first use", ana, "pay", challenge, nil)
		expect("a second use", ana, "pay", challenge, errNoChallenge)

		older := open()
		time.Sleep(challengeLifetime - time.Second)
		newer := open()
		time.Sleep(time.Second)
		expect("an expired one", ana, "pay", older, errNoChallenge)
		for range maxOpenChallenges {
			challenge = open()
		}
		expect("one that was pushed out", ana, "pay", newer, errNoChallenge)
		expect("the newest", ana, "pay", challenge, nil)
	})
}
