package audit

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"gatehouse/internal/mask"
	"gatehouse/internal/seal"
)

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func recorded(raw string) Entry {
	return newCallEncoder(seal.NewRandom()).entryOf(&Call{Arguments: jsontext.Value(raw)})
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
		equal(t, []any{string(e.Arguments), e.ArgumentsMasked, e.ArgumentsCut},
			[]any{strings.ReplaceAll(want, "#", `"`+mask.Mark+`"`), masked, false})
		equal(t, strings.HasPrefix(e.ArgumentsDigest, "hmac-sha256:"), masked)
	}
}

func TestDigest(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for _, raw := range []string{`{ "a": 1 }`, `{"a":"` + long + `"}`} {
		equal(t, recorded(raw).ArgumentsDigest, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(raw))))
	}
	for _, raw := range []string{`{"password":"x"}`, `{"password":"x`, `{"a":"` + long[:mask.ArgumentRoom] + `","password":"x"}`} {
		s := newCallEncoder(seal.NewRandom())
		c := &Call{Arguments: jsontext.Value(raw)}
		digest := s.entryOf(c).ArgumentsDigest
		equal(t, []bool{digest == s.entryOf(c).ArgumentsDigest, digest == recorded(raw).ArgumentsDigest}, []bool{true, false})
	}
}

func TestArgumentsThatAreCutSayHowLongTheyWere(t *testing.T) {
	raw := `{"body":"` + strings.Repeat("x", 20_000) + `"}`
	e := recorded(raw)
	equal(t, []any{e.ArgumentsCut, e.ArgumentsBytes}, []any{true, int64(len(raw))})
}

func TestWhatIsNotAnObjectIsLeftOut(t *testing.T) {
	for _, raw := range []string{`{"password" "x"}`, `{"a":"x`, `{"a":1}x`, `{"a":1,"a":2}`, `{"a":[1,]}`, "{\"a\":\"\xff\"}", `"{\"password\":\"x\"}"`, `password=x`} {
		if e := recorded(raw); !e.ArgumentsInvalid || e.Arguments != nil {
			t.Errorf("%s was kept as %s", raw, e.Arguments)
		}
	}
}

func BenchmarkArguments(b *testing.B) {
	for name, raw := range map[string]string{
		"small":        `{"id":7,"fields":["subject","status"],"query":"printer on the second floor"}`,
		"100KB string": `{"text":"` + strings.Repeat("x", 100_000) + `"}`,
		"100KB nested": `{"rows":[` + strings.Repeat(`{"id":12345,"title":"a \"row\""},`, 3000) + `0]}`,
		"8MB string":   `{"text":"` + strings.Repeat("x", 8<<20) + `"}`,
	} {
		b.Run(name, func(b *testing.B) {
			s := newCallEncoder(seal.NewRandom())
			c := &Call{Arguments: jsontext.Value(raw)}
			b.ReportAllocs()
			for b.Loop() {
				s.entryOf(c)
			}
		})
	}
}
