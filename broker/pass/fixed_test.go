package pass

import (
	"testing"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
)

func TestAFixedArgumentCannotBeGivenAnotherValueElsewhere(t *testing.T) {
	key := seal.NewRandom()
	approved := rawjson.Checked([]byte(`{"repo":"a","body":{"title":"x"}}`))
	for _, c := range []struct {
		fixed, args string
		fits        bool
	}{
		{"repo", `{"body":{"title":"y"},"repo":"\u0061","draft":true}`, true},
		{"repo", `{"repo":"b"}`, false},
		{"repo", `{"repo":["a"]}`, false},
		{"repo", `{"Repo":"a"}`, false},
		{"repo", `{"repo":"a","REPO":"b"}`, false},
		{"repo", `{"repo":"a","body":{"repo":"b"}}`, false},
		{"body", `{"repo":"b","body":{"title":"x"}}`, true},
		{"body", `{"body":{"title":"x","cc":"y"}}`, false},
		{"body", `{"body":{"title":"x"},"title":"y"}`, false},
	} {
		p := Pass{Fixed: Fix(key, approved, []string{c.fixed}, nil)}
		if got := p.Fits(key, rawjson.Checked([]byte(c.args))); got != c.fits {
			t.Errorf("with %s fixed, %s fits: %t, want %t", c.fixed, c.args, got, c.fits)
		}
	}
}
