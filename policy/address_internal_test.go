package policy

import (
	"net/mail"
	"testing"
)

// The short cut for one bare address must agree with the parser that it skips.
func FuzzBareAddress(f *testing.F) {
	for _, seed := range []string{"ana.r+x@corp-1.example", "a@b@c", "a..b@c", "@c", "a@", "a@c.", "a@b,c@d", "a`@b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if list, err := mail.ParseAddressList(text); isBareAddress(text) && (err != nil || len(list) != 1 || list[0].Address != text) {
			t.Errorf("%q parses as %v, %v", text, list, err)
		}
	})
}
