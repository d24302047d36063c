package guardrail

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/mask"
	"gatehouse/internal/rawjson"
)

const (
	accountKey = "Zq7 x+k/9=&Wv?>>~"
	pastedKey  = "ghp_" + "R2d2C3poR2d2C3poR2d2C3poR2d2C3poR2d2"
)

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestFinderMasks(t *testing.T) {
	f := NewFinder(accountKey, "postgres://app:s3cr%40t-pw@db/app", "abc")
	for text, want := range map[string]string{
		"use " + pastedKey + ".":                         "use #.",
		"xxxx" + pastedKey:                               "xxxx#",
		`a\n` + pastedKey:                                `a\n#`,
		"see https://ann:pw@example.com/a@b":             "see https://ann:#@example.com/a@b",
		"redis://:p@ss#1@cache:6379":                     "redis://:#@cache:6379",
		"mysql://root:a/b?c@db/x":                        "mysql://root:#@db/x",
		`https:\/\/ann:pw@example.com`:                   `https:\/\/ann:#@example.com`,
		"?next=https%3A%2F%2Fann%3Apw%40example.com":     "?next=https%3A%2F%2Fann%3A#%40example.com",
		"https://x.example/?a=1&api_key=abcdef&b=2":      "https://x.example/?a=1&api_key=#&b=2",
		"https://x.example/f?e=1&X-Amz-Signature=abcdef": "https://x.example/f?e=1&X-Amz-Signature=#",
		`{"user": "ann", "password": "two \"words"}`:     `{"user": "ann", "password": "#"}`,
		`{"j": "{\"token\":\"plain\"}"}`:                 `{"j": "{\"token\":\"#\"}"}`,
		"DB_PASSWORD=swordfish\nPORT=1":                  "DB_PASSWORD=#\nPORT=1",
		"was " + pastedKey[:24]:                          "was #",
		`{"pin": 1234}`:                                  `{"pin": #}`,
		base64.RawURLEncoding.EncodeToString([]byte("Subject: ???>>>\n\nuse " + pastedKey)): "#",
		"password: hunter2":                                     "password: #",
		"-H 'Authorization: Basic YW5uOnB3MQ=='":                "-H 'Authorization: Basic #'",
		"send Bearer abc123def456 along":                        "send Bearer # along",
		"is " + accountKey + "!":                                "is #!",
		url.QueryEscape(accountKey):                             "#",
		url.PathEscape(accountKey):                              "#",
		hex.EncodeToString([]byte(accountKey)):                  "#",
		"it is s3cr@t-pw":                                       "it is #",
		"file " + inBase64("export A="+pastedKey+" \n\n\n\n\n"): "file #==",
	} {
		got := strings.ReplaceAll(mask.Text(text, 1000, f), mask.Mark, "#")
		if got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
	for _, before := range []string{"\xff", "\xff\xff", "\xff\xff\xff"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			text := encoding.EncodeToString([]byte(before + accountKey + "\xff"))
			got := mask.Text(text, 1000, f)
			if len(got) > len(mask.Mark)+9 {
				t.Errorf("%s became %s", text, got)
			}
		}
	}
}

func TestFinderLeavesOrdinaryText(t *testing.T) {
	f := NewFinder(accountKey, "abc")
	for _, text := range []string{
		"abc", "Write to ann@example.com about order 4111111111111111.", "The secret: be kind. Your password: forgotten?",
		"https://example.com:8443/@ann?page_token=abcdef&max_tokens=5000", "http://[::1]:80/@ann", "ssh://git@example.com:22/a",
		"https://example.com and ann:x@example.com", "Bearer authentication is a scheme", "Authorization: required for everyone",
		"token = getToken()", "if password == other", `{"auth":true,"secret":null}`,
		"commit 172e7bb0c1d2e3f4a5b6c7d8e9f00112233445566",
		"task-0123456789abcdef0123456789abcdef", "id 123e4567-e89b-12d3-a456-426614174000",
		inBase64("an ordinary file of some length"),
	} {
		got := mask.Text(text, 1000, f)
		if got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestACutLeavesNoPartOfASecret(t *testing.T) {
	long := strings.Repeat("Qk7 ", 2000)
	f := NewFinder(accountKey, long)
	webToken := "eyJhbGciOiJIUzI1NiJ9." + strings.Repeat("Qk7", 1000) + ".c2lnbmF0dXJl"
	for secret, part := range map[string]string{
		pastedKey: "R2", accountKey: "Zq", long: "Qk", webToken: "ey", "a://u:" + strings.Repeat("Qk7", 300) + "@h": "Qk",
	} {
		for shift := range 80 {
			text := strings.Repeat("é", 100) + strings.Repeat(" ", 80-shift) + secret + strings.Repeat(" and so on", 2000)
			args, _ := mask.Arguments(rawjson.Marshal(map[string]string{"a": text}), 290, f)
			for _, got := range []string{string(args), mask.Text(text, 280, f)} {
				if strings.Contains(got, part) || !strings.Contains(got, mask.CutMark) {
					t.Fatalf("%.20s, shifted by %d: %s", secret, shift, got)
				}
			}
		}
	}
}

func FuzzFinder(f *testing.F) {
	f.Add(`{"token":"a\"b"} x://u:%70@h Bearer 12345678 ` + inBase64("password=swordfish and more"))
	finder := NewFinder(accountKey)
	f.Fuzz(func(t *testing.T, text string) {
		done := 0
		for _, s := range finder.FindSecrets(text) {
			if s.Start < done || s.End < s.Start || s.End > len(text) {
				t.Fatalf("%q has the span %v", text, s)
			}
			done = s.End
		}
		args, _ := mask.Arguments(rawjson.Marshal(map[string]string{"a": strings.ToValidUTF8(text, "")}), 100, finder)
		if !args.IsValid() {
			t.Fatalf("%q became %s", text, args)
		}
	})
}

func BenchmarkFinder(b *testing.B) {
	f := NewFinder("a-credential-of-the-usual-length-0123456789")
	for name, text := range map[string]string{
		"short": "The build fails on main since Tuesday.",
		"long":  strings.Repeat("The build fails on main: see https://ci.example.com/runs/41. ", 2000),
	} {
		args := jsontext.Value(`{"repository":"acme/shop","number":41,"body":"` + text + `"}`)
		for finds, finder := range map[string]mask.Finder{"names only": nil, "text": f} {
			b.Run(name+"/"+finds, func(b *testing.B) {
				for b.Loop() {
					mask.Arguments(args, mask.ArgumentRoom, finder)
				}
			})
		}
	}
}
