package guardrail

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"gatehouse/internal/rawjson"
)

const card = "4111111111111111"

// Keys are put together here so that no scanner takes this file for a leak.
var (
	githubKey = "ghp_" + strings.Repeat("aB3", 12)
	webToken  = "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"
	keyBlock  = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + strings.Repeat("MIIB", 16)
)

func setOf(t testing.TB, detect ...string) Set {
	t.Helper()
	rule := new(Rule)
	for _, text := range detect {
		d, err := ParseDetector(text)
		if err != nil {
			t.Fatal(err)
		}
		rule.Detectors = append(rule.Detectors, d)
	}
	return Set{rule}
}

func builtins(t testing.TB) Set { return setOf(t, "secrets", "credit_card", "email") }

func TestWhatIsCaught(t *testing.T) {
	set := builtins(t)
	for _, caught := range []string{
		githubKey, webToken, keyBlock + "\n-----END RSA PRIVATE KEY-----", "AKIA" + "IOSFODNN7EXAMPLE", "xoxb-" + "1234567890-abcdefghijkl",
		"sk-ant-" + strings.Repeat("x-Y_", 10), "sk_live_" + strings.Repeat("a1", 12), "AIza" + strings.Repeat("k", 35),
		"gth_at_" + strings.Repeat("0", 81),
		card, "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005", "4111.1111.1111.1111",
		"6011\u00a01111\u00a01111\u00a01117", "2223003122003222", "30569309025904",
		"bo@corp.example", "o'neil+x@mail.corp.example", "zoë@bücher.example",
		`bo\u0040corp.example`, `bo\\u0040corp.example`, "bo%40corp.example", "bo%2540corp.example",
		"4111%201111%201111%201111", `\u0067` + githubKey[1:],
	} {
		for _, around := range []string{"%s", "see %s.", "('%s')", `{"a":"line\n%s\n"}`, "?q=%%20%s&x"} {
			if got, want := set.Scan(Plain).Text(fmt.Sprintf(around, caught)), fmt.Sprintf(around, "[redacted]"); got != want {
				t.Errorf("%q became %q, want %q", fmt.Sprintf(around, caught), got, want)
			}
		}
	}
	for text, want := range map[string]string{
		"key: " + keyBlock: "key: [redacted]", "2024 4111 1111 1111 1111 12/27": "2024 [redacted] 12/27",
		`C:\` + "npm_" + strings.Repeat("a", 36): `C:\[redacted]`,
	} {
		if got := set.Scan(Plain).Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestWhatIsLeftAlone(t *testing.T) {
	set := builtins(t)
	for _, text := range []string{
		"4111111111111112", "1700000000000004", "0." + card, "ab" + card + "cd", card + "0000000",
		"41111111-1111-1111-1111-111111111111", "4111 1 1 1 1 1 1 1 1 1 1 1 1",
		"react@18.2.0", "logo@2x.png", "@bo", "bo@localhost", "task-" + strings.Repeat("a", 40),
		"sk-learn-is-a-library-for-machine-learning", "ASIAPACIFICREGIONALSALES",
		"ghp_short", "eyJhbGciOiJIUzI1NiJ9", `if line == "-----BEGIN ` + `PRIVATE KEY-----" {`,
		"-----BEGIN PUBLIC KEY-----\n" + strings.Repeat("MIIB", 16), `100% \ \u12`,
	} {
		if scan := set.Scan(Plain); scan.Text(text) != text || scan.Found() {
			t.Errorf("%q was taken for %s", text, scan.Kind)
		}
	}
}

func TestJSONKeepsAllElse(t *testing.T) {
	const raw = `{"n": 9007199254740993, "e":"\u0062o@corp.example", ` +
		`"a@b.example":[4.111111111111111e15, ` + card + `], "c@d.example" : "\/\\"}`
	for style, want := range map[Style]string{
		Plain: `{"n": 9007199254740993, "e":"[redacted]", "[redacted]":["[redacted]", "[redacted]"], "[redacted] 2" : "\/\\"}`,
		Shaped: `{"n": 9007199254740993, "e":"redacted@redacted.invalid", "redacted@redacted.invalid":[0, 0], ` +
			`"redacted@redacted.invalid 2" : "\/\\"}`,
	} {
		if got := builtins(t).Scan(style).JSON(jsontext.Value(raw)); string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestMessageKeepsTheProtocolsWords(t *testing.T) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	const message = `{"content":[{"type":"text","text":"%s"},{"type":"image","data":"text/w=="},{"type":"resource",` +
		`"resource":{"uri":"a://%s/x","blob":"%s"}}],` +
		`"structuredContent":{"type":"%[1]s"}}`
	got := setOf(t, "/text/").Scan(Plain).Message(rawjson.Fields(fmt.Appendf(nil, message, "text", "text", encode("a text")))).JSON()
	if want := fmt.Sprintf(message, "[redacted]", "redacted", encode("a [redacted]")); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestABlockOutranksARedaction(t *testing.T) {
	set := append(setOf(t, "email"), setOf(t, "credit_card")...)
	set[1].Block = true
	scan := set.Scan(Plain)
	scan.JSON(jsontext.Value(`["a@b.example", "` + card + `", "c@d.example"]`))
	if !scan.Blocks() || scan.Kind != CreditCard {
		t.Errorf("got %+v", scan.Catch)
	}
}

func TestExpressionsMatchAsTheStandardLibraryDoes(t *testing.T) {
	for _, source := range []string{
		`ab`, `\bab\b`, `^a`, `b$`, `(?m)^k+`, `a.*b`, `(ab|ks)\d?`, `[ab]+1`, `ks`, `é\w`, `(?-i)Ab`, `(a)b|s`,
	} {
		set := setOf(t, "/"+source+"/")
		re := regexp.MustCompile("(?i)" + source)
		rapid.Check(t, func(t *rapid.T) {
			text := rapid.StringOf(rapid.RuneFrom([]rune("aAbks\u212a\u017fÉé1 \n"))).Draw(t, "text")
			if got, want := set.Scan(Plain).Text(text), re.ReplaceAllLiteralString(text, "[redacted]"); got != want {
				t.Fatalf("/%s/ on %q: got %q, want %q", source, text, got, want)
			}
		})
	}
}

// Any of these would take many minutes if its cost grew with the square of its size.
func TestRepetitiveTextIsReadOnce(t *testing.T) {
	set := builtins(t)
	for _, piece := range []string{
		"@", "a@", "a.", "eyJ-", "eyJa.", "sk-", "AKIA", "4111 ", `\`, "%25", "-----BEGIN " + "PRIVATE KEY-----!",
		"-----BEGIN ",
	} {
		if scan := set.Scan(Plain); scan.Text(strings.Repeat(piece, 1<<19/len(piece))) == "" || scan.Found() {
			t.Errorf("%q, repeated, was taken for %s", piece, scan.Kind)
		}
	}
	if got := setOf(t, "/a.*b|a/").Scan(Plain).Text(strings.Repeat("a ", 1<<15)); strings.Contains(got, "a ") || len(got) > 1000 {
		t.Errorf("an expression that reads too much left %d bytes", len(got))
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"a":"bo@corp.example\n","b":[-1e3,` + card + `,"\\u0040%4"]}`)
	f.Add(`["\`)
	set := append(builtins(f), setOf(f, `/x.y/`)...)
	f.Fuzz(func(t *testing.T, raw string) {
		got := set.Scan(Plain).JSON(jsontext.Value(raw))
		if jsontext.Value(raw).IsValid() && !got.IsValid(jsontext.AllowDuplicateNames(true)) {
			t.Errorf("%s became %s", raw, got)
		}
	})
}

// BenchmarkResult scans a result of 20 MB, in which one record in a hundred holds something of each kind.
func BenchmarkResult(b *testing.B) {
	var records []jsontext.Value
	for i, size := 0, 0; size < 20e6; i++ {
		body := "The build failed on step 12 after the cache was restored.\n" +
			"See the log at https://ci.example/runs/81723 for the whole story, and retry when ready."
		if i%100 == 0 {
			body += " Ask bo@corp.example about EMP-123456, " + githubKey + " and 4111 1111 1111 1111."
		}
		records = append(
			records,
			rawjson.Marshal(map[string]any{"id": 1700000000000 + i, "state": "open", "title": "Nightly build is red", "body": body}),
		)
		size += len(records[i])
	}
	list := rawjson.Array(records...)
	for _, shape := range []rawjson.Member{
		{Name: "structuredContent", Value: list},
		{Name: "content", Value: rawjson.Array(rawjson.Marshal(map[string]string{"type": "text", "text": string(list)}))},
	} {
		for _, detect := range []string{"secrets", "credit_card", "email", "secrets credit_card email", `/EMP-\d{6}/`, `/[A-Z]{3}-\d{6}/`} {
			b.Run(shape.Name+"/"+strings.ReplaceAll(detect, "/", ""), func(b *testing.B) {
				set := setOf(b, strings.Fields(detect)...)
				b.SetBytes(int64(len(shape.Value)))
				for b.Loop() {
					scan := set.Scan(Plain)
					scan.Message(rawjson.Object{shape})
					if !scan.Found() {
						b.Fatal("nothing was caught")
					}
				}
			})
		}
	}
}
