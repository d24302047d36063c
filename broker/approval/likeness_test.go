package approval

import (
	"fmt"
	"hash/maphash"
	"strings"
	"testing"
)

func TestNearlyEqualCalls(t *testing.T) {
	// list has 5,000 numbers, of which the first few are changed.
	list := func(changed int) string {
		numbers := make([]string, 5000)
		for i := range numbers {
			numbers[i] = fmt.Sprint(i)
			if i < changed {
				numbers[i] = `"x"`
			}
		}
		return `{"n":[` + strings.Join(numbers, ",") + `]}`
	}
	seed := maphash.MakeSeed()
	if _, near := sketch(seed, []byte(list(0))).Compare(sketch(seed, []byte(list(3000)))); near {
		t.Error("large calls that mostly differ are near")
	}
	if kept := len(sketch(seed, []byte(list(0))).leaves); kept != sketchLeaves {
		t.Errorf("a large call's sketch keeps %d values", kept)
	}
	for _, c := range []struct {
		a, b, differing string
		near            bool
	}{
		{`{}`, `{}`, "", true},
		{`{"a":1,"b":[2,{}]}`, `{"b":[2,{}],"a":1}`, "", true},
		{`{"text":"Hello, Ann."}`, `{"text":"hello Ann!"}`, "text", true},
		{`{"id":7}`, `{"id":"7"}`, "id", true},
		{`{"body":{"order":7,"amount":10}}`, `{"body":{"order":7,"amount":20}}`, "body.amount", true},
		{`{"to":["a"]}`, `{"to":["a","b"]}`, "to.2", true},
		{`{"n":[1,2,3,4,5,6,7,8,9,10]}`, `{"n":[0,0,3,4,5,6,7,8,9,10]}`, "n.1 n.2", true},
		{list(0), list(0), "", true},
		{list(0), list(2), "n.1 n.2", true},
		{`{"a":"\u00e9","b":[ ]}`, `{"\u0061":"é","b":[]}`, "", true},
		{`{"a":{},"b":1}`, `{"a":[],"b":1}`, "a", true},
		{`{"id":1}`, `{"id":2}`, "id", false},
		{`{"order":7,"amount":10,"currency":"usd"}`, `{"order":8,"amount":20,"currency":"usd"}`, "amount order", false},
	} {
		for _, pair := range [][2]string{{c.a, c.b}, {c.b, c.a}} {
			a := []byte(pair[0])
			b := []byte(pair[1])
			distance, near := sketch(seed, a).Compare(sketch(seed, b))
			if got := strings.Join(differing(seed, a, b), " "); got != c.differing || near != c.near || (distance == 0) != (got == "") {
				t.Errorf(
					"%.80s against %.80s differs in %q, at %d, and near is %v, want %q and %v",
					pair[0],
					pair[1],
					got,
					distance,
					near,
					c.differing,
					c.near,
				)
			}
		}
	}
}
