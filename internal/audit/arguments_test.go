package audit

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/seal"
)

func recorded(raw string) Entry {
	return newScratch(seal.NewRandom()).entryOf(&Call{Arguments: jsontext.Value(raw)})
}

func TestSecretNames(t *testing.T) {
	for want, names := range map[bool]string{
		true: `password Password PGPASSWORD db_password newPassword2 password_confirmation passwd pwd passphrase token TOKEN
			access_token accessToken accesstoken X-Auth-Token refresh_tokens secret secrets clientSecret secret_value api_key apiKey
			APIKey APIKEY X-Api-Key api_keys aws_secret_access_key private_key privateKeyPem private_key_base64 Authorization
			proxy-authorization auth cookie Set-Cookie credentials otp cvv card_number connection_string`,
		false: `max_tokens maxTokens page_token nextPageToken nextpagetoken continuation_token tokens input_tokens token_type
			token_count key keys issue_key public_key idempotency_key monkey secret_name secretary author author_id compass
			shipping password_policy code number name value data é`,
	} {
		for name := range strings.FieldsSeq(names) {
			if got := roleOf([]byte(name)) == secret; got != want {
				t.Errorf("%s: secret = %v", name, got)
			}
		}
	}
}

func TestMasking(t *testing.T) {
	for raw, want := range map[string]string{
		``: `{}`,
		"{ \"n\" : [ 1.10, 1e400, 12345678901234567890123 ],\n \"s\": \"\\u00e9\" }": `{"n":[1.10,1e400,12345678901234567890123],"s":"\u00e9"}`,
		`{"a":[{"b":{"password":"x","max_tokens":5}}],"pin":1234}`:                   `{"a":[{"b":{"password":#,"max_tokens":5}}],"pin":#}`,
		`{"credentials":{"user":"u","x":[1]},"secret":false,"token":null}`:           `{"credentials":#,"secret":false,"token":null}`,
		`{"pass\u0077ord":"x"}`: `{"pass\u0077ord":#}`,
		`{"h":[{"name":"Authorization","value":"x"},{"name":"Accept","value":"y"}]}`: `{"h":[{"name":"Authorization","value":#},{"name":"Accept","value":"y"}]}`,
		`{"Value":"x","values":["y"],"on":1,"Key":"API_KEY"}`:                        `{"Value":#,"values":#,"on":1,"Key":"API_KEY"}`,
	} {
		e := recorded(raw)
		masked := strings.Contains(want, "#")
		equal(
			t,
			[]any{string(e.Arguments), e.ArgumentsMasked, e.ArgumentsCut},
			[]any{strings.ReplaceAll(want, "#", maskedValue), masked, false},
		)
		equal(t, strings.HasPrefix(e.ArgumentsDigest, "hmac-sha256:"), masked)
	}
}

func TestDigest(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for _, raw := range []string{`{ "a": 1 }`, `{"a":"` + long + `"}`} {
		equal(t, recorded(raw).ArgumentsDigest, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(raw))))
	}
	for _, raw := range []string{`{"password":"x"}`, `{"password":"x`, `{"a":"` + long[:ArgumentRoom] + `","password":"x"}`} {
		s := newScratch(seal.NewRandom())
		c := &Call{Arguments: jsontext.Value(raw)}
		digest := s.entryOf(c).ArgumentsDigest
		equal(t, []bool{digest == s.entryOf(c).ArgumentsDigest, digest == recorded(raw).ArgumentsDigest}, []bool{true, false})
	}
}

func TestWhatIsNotAnObjectIsLeftOut(t *testing.T) {
	for _, raw := range []string{`{"password" "x"}`, `{"a":"x`, `{"a":1}x`, `{"a":1,"a":2}`, `{"a":[1,]}`, "{\"a\":\"\xff\"}", `"{\"password\":\"x\"}"`, `password=x`} {
		if e := recorded(raw); !e.ArgumentsInvalid || e.Arguments != nil {
			t.Errorf("%s was kept as %s", raw, e.Arguments)
		}
	}
}

// members returns n members named k0, k1 and so on, after a prefix, that all have one value.
func members(n int, prefix, value string) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(`"%sk%d":%s`, prefix, i, value)
	}
	return strings.Join(list, ",")
}

func TestNothingLongHidesALaterKey(t *testing.T) {
	const bcc = `"bcc":"eve@example.com"`
	long := `"` + strings.Repeat("x", 20_000) + `"`
	nested := func(levels int) string { return strings.Repeat(`{"a":[`, levels) + long + strings.Repeat("]}", levels) }
	for name, c := range map[string]struct {
		before, count string
		most          int
	}{
		"a long text":      {`"body":` + long, `xx…"`, ArgumentRoom},
		"a long number":    {`"n":` + strings.Repeat("1", 20_000), `11…"`, ArgumentRoom},
		"a long key":       {long + `:1`, `xx…":1`, ArgumentRoom},
		"a long list":      {`"to":[` + strings.Repeat(`1,`, 99_999) + `1]`, ` more items"]`, ArgumentRoom},
		"a list of rows":   {`"rows":[` + strings.Repeat(`{"a":`+long+`,"z":1},`, 99) + `{}]`, `…","z":1},"… 93 more items"]`, ArgumentRoom},
		"a wide object":    {`"o":{` + members(5000, "", "1") + `}`, `"k255":1,"…":"4744 more keys"}`, ArgumentRoom},
		"a deep object":    {`"o":` + nested(5000), ` more `, ArgumentRoom},
		"many long texts":  {members(255, "", long), `"k254":"xx`, 2 * ArgumentRoom},
		"many long keys":   {members(255, long[1:2000], long), `x… 255":"xx`, mostGrowth*ArgumentRoom + 1024},
		"many wide values": {members(255, "", "{"+members(300, "", long[:200]+`"`)+"}"), ` more keys"}`, mostGrowth * ArgumentRoom},
	} {
		for _, raw := range []string{`{` + c.before + `,` + bcc + `}`, `{"message": {` + c.before + ",\n" + bcc + `}}`} {
			e := recorded(raw)
			got := string(e.Arguments)
			if !strings.Contains(got, bcc) || !strings.Contains(got, c.count) || len(got) > c.most {
				t.Errorf("%s became %d bytes that end in %s", name, len(got), got[max(0, len(got)-200):])
			}
			equal(t, []any{e.ArgumentsCut, e.ArgumentsBytes}, []any{true, int64(len(raw))})
		}
	}
}

func TestKeysPastTheLimitAreCounted(t *testing.T) {
	equal(t, string(recorded(`{`+members(300, "", "1")+`}`).Arguments), `{`+members(256, "", "1")+`,"…":"44 more keys"}`)
	// A caller cannot make the count collide with a key, which would spoil the whole record.
	got := recorded(`{"\u2026":1,` + members(256, "", "1") + `}`).Arguments
	equal(t, strings.HasSuffix(string(got), `,"… 2":"1 more key"}`), true)
	pair := recorded(`{"value":"hunter2",` + members(300, "", "1") + `,"name":"token"}`)
	equal(t, strings.HasPrefix(string(pair.Arguments), `{"value":`+maskedValue), true)
}

func TestWhatFitsIsKeptWhole(t *testing.T) {
	for _, raw := range []string{
		`{"a":"` + strings.Repeat("x", ArgumentRoom-8) + `"}`,
		`{"rows":[` + strings.Repeat(`{"a":1,"b":[]},`, 500) + `{}]}`,
		`{"` + strings.Repeat("k", 3000) + `":1}`,
	} {
		e := recorded(strings.ReplaceAll(raw, ",", ",        "))
		equal(t, []any{string(e.Arguments), e.ArgumentsCut}, []any{raw, false})
	}
}

func TestCutAnywhere(t *testing.T) {
	for shift := range 40 {
		e := recorded(`{"a":"` + strings.Repeat("x", shift) + strings.Repeat(`é\u00e9\ud83d\ude00😀\\\"`, 1000) + `"}`)
		if !e.ArgumentsCut || len(e.Arguments) > ArgumentRoom || len(e.Arguments) < ArgumentRoom-12 {
			t.Fatalf("shifted by %d: cut %v, %d bytes", shift, e.ArgumentsCut, len(e.Arguments))
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"a":[1,{"value":2,"name":"token"}],"b":"c"}`, uint16(20))
	f.Add(`{"h":[{"value":1,"val":2,"key":"pwd"},[[]]], "\ud83d\ude00": "\\"}`, uint16(400))
	f.Fuzz(func(t *testing.T, text string, room uint16) {
		raw := jsontext.Value(text)
		var m masker
		kept := m.copy(raw, leastRoom+int(room%1024), nil)
		if !kept && raw.IsValid() && raw.Kind() == '{' {
			t.Fatalf("%s was left out", text)
		}
		if kept && !m.masked && len(m.out) > mostGrowth*(leastRoom+int(room%1024))+len(text)/8 {
			t.Fatalf("%s became %s", text, m.out)
		}
		if kept && !m.cut && !m.masked {
			must(t, raw.Compact())
			equal(t, m.out, []byte(raw))
		}
	})
}
