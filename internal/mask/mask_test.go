package mask

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
)

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// copied returns what an audit record would keep of these arguments.
func copied(raw string) Result {
	var m Masker
	result, _ := m.Copy([]byte(raw), ArgumentRoom, nil)
	return result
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
			if got := IsSecretName(name); got != want {
				t.Errorf("%s: secret = %v", name, got)
			}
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
			e := copied(raw)
			got := string(e.JSON)
			if !strings.Contains(got, bcc) || !strings.Contains(got, c.count) || len(got) > c.most {
				t.Errorf("%s became %d bytes that end in %s", name, len(got), got[max(0, len(got)-200):])
			}
			equal(t, e.Cut, true)
		}
	}
}

func TestKeysPastTheLimitAreCounted(t *testing.T) {
	equal(t, string(copied(`{`+members(300, "", "1")+`}`).JSON), `{`+members(256, "", "1")+`,"…":"44 more keys"}`)
	// A caller cannot make the count collide with a key, which would spoil the whole record.
	got := copied(`{"\u2026":1,` + members(256, "", "1") + `}`).JSON
	equal(t, strings.HasSuffix(string(got), `,"… 2":"1 more key"}`), true)
	pair := copied(`{"value":"hunter2",` + members(300, "", "1") + `,"name":"token"}`)
	equal(t, strings.HasPrefix(string(pair.JSON), `{"value":`+maskedValue), true)
}

func TestWhatFitsIsKeptWhole(t *testing.T) {
	for _, raw := range []string{
		`{"a":"` + strings.Repeat("x", ArgumentRoom-8) + `"}`,
		`{"rows":[` + strings.Repeat(`{"a":1,"b":[]},`, 500) + `{}]}`,
		`{"` + strings.Repeat("k", 3000) + `":1}`,
	} {
		e := copied(strings.ReplaceAll(raw, ",", ",        "))
		equal(t, []any{string(e.JSON), e.Cut}, []any{raw, false})
	}
}

func TestCutAnywhere(t *testing.T) {
	for shift := range 40 {
		e := copied(`{"a":"` + strings.Repeat("x", shift) + strings.Repeat(`é\u00e9\ud83d\ude00😀\\\"`, 1000) + `"}`)
		if !e.Cut || len(e.JSON) > ArgumentRoom || len(e.JSON) < ArgumentRoom-12 {
			t.Fatalf("shifted by %d: cut %v, %d bytes", shift, e.Cut, len(e.JSON))
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"a":[1,{"value":2,"name":"token"}],"b":"c"}`, uint16(20))
	f.Add(`{"h":[{"value":1,"val":2,"key":"pwd"},[[]]], "\ud83d\ude00": "\\"}`, uint16(400))
	f.Fuzz(func(t *testing.T, text string, room uint16) {
		raw := jsontext.Value(text)
		var m Masker
		c, kept := m.Copy(raw, leastRoom+int(room%1024), nil)
		if !kept && raw.IsValid() && raw.Kind() == '{' {
			t.Fatalf("%s was left out", text)
		}
		if kept && !c.Masked && len(c.JSON) > mostGrowth*(leastRoom+int(room%1024))+len(text)/8 {
			t.Fatalf("%s became %s", text, c.JSON)
		}
		if kept && !c.Cut && !c.Masked {
			equal(t, raw.Compact(), nil)
			equal(t, c.JSON, raw)
		}
	})
}
