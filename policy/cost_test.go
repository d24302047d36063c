package policy

import (
	"math/rand/v2"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gatehouse/internal/allocs"
	"gatehouse/internal/rawjson"
)

func TestJudgingALargeArgumentAllocatesLittle(t *testing.T) {
	const size = 100_000
	for name, c := range map[string]struct {
		args      string
		condition Condition
		want      outcome
	}{
		"numbers":    {`{"a":[` + allocs.Repeat("#", size) + `]}`, Condition{Arg: Path{"a"}, Bounds: Bounds{GTE: number("0")}}, yes},
		"objects":    {`{"a":[` + allocs.Repeat(`{"b":"x"}`, size) + `]}`, matching("a.b", "x"), yes},
		"the last":   {`{"a":[` + allocs.Repeat(`""`, size) + `,"x"]}`, matching("a", "x"), unsure},
		"keys":       {`{` + allocs.Repeat(`"k#":0`, size) + `}`, matching("a", "*"), no},
		"a big list": {`{"a":"` + allocs.Repeat("a@b.co", 3*size) + `"}`, matching("a", "*@b.co"), unsure},
	} {
		t.Run(name, func(t *testing.T) {
			args := arguments{object: argumentOf(must(rawjson.Parse([]byte(c.args), 8)))}
			allocs.AtMost(t, 1, len(c.args), func() {
				for range 2 { // the second time, what was too much to keep is found again
					if got := c.condition.judge(&args); got != c.want {
						t.Errorf("got %v, want %v", got, c.want)
					}
				}
			})
		})
	}
}

func TestTheReadingsOfALongTextAreNotAllKept(t *testing.T) {
	text := " %25252541" + strings.Repeat(`A\\`, 100_000)
	args := arguments{object: argumentOf(map[string]any{"a": text})}
	condition := matching("a", "x*")
	allocs.KeepsAtMost(t, 3, len(text), func() {
		if got := condition.judge(&args); got != no {
			t.Errorf("got %v", got)
		}
	})
	runtime.KeepAlive(&args)
}

func TestALongTextIsReadInEveryWayThatAShortOneIs(t *testing.T) {
	for text, want := range map[string]outcome{
		`/ETC/%41`: yes, `/tmp/%41`: no, "\t/etc/%41": unsure, `//etc/%41`: unsure, `/%65tc/`: unsure,
		`/%252E/etc/`: unsure, `//etc/`: unsure,
	} {
		for _, length := range []int{1, longText} {
			condition := matching("a", "/etc/*")
			args := arguments{object: argumentOf(map[string]any{"a": text + strings.Repeat("x", length)})}
			if got := condition.judge(&args); got != want {
				t.Errorf("%q and %d more bytes = %v, want %v", text, length, got, want)
			}
		}
	}
}

func TestEveryShortPathIsCleanedAsTheStandardLibraryCleansIt(t *testing.T) {
	var extend func(text string)
	extend = func(text string) {
		var want []string
		slashed := strings.ReplaceAll(text, `\`, "/")
		clean := path.Clean(slashed)
		if text != "" && clean != text {
			want = append(want, clean)
			if strings.HasSuffix(slashed, "/") {
				want = append(want, clean+"/")
			}
		}
		if got := cleanedForms(text); !slices.Equal(got, want) {
			t.Fatalf("cleanedForms(%q) = %q, want %q", text, got, want)
		}
		for _, next := range []string{"/", `\`, ".", "\xff"} {
			if len(text) < 9 {
				extend(text + next)
			}
		}
	}
	extend("")
}

func TestArgumentsInPlaceAreJudgedAsDecodedOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	one := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var value func(depth int) string
	object := func(depth int) string {
		return `{"` + one("a", "A", `\u0061`, "a.b", "c") + `":` + value(depth) + `,"` + one("b", "B", "0") + `":` + value(depth) + `}`
	}
	value = func(depth int) string {
		if depth == 0 {
			return one(`"x"`, `"%78"`, `" X"`, `"7"`, `7.0`, `1`, `true`, `null`, `[]`, `{}`)
		}
		return one(value(0), object(depth-1), "["+value(depth-1)+"]", "["+allocs.Repeat(value(0), random.IntN(1500)+1)+","+value(0)+"]")
	}
	for range 500 {
		text := []byte(object(2))
		node := must(rawjson.Parse(text, 8))
		fallback := must(rawjson.Decode([]byte(one(`"x"`, "7", "[]", `{"b":"x"}`)), 8))
		defaults := func(path []string) (any, bool) { return fallback, len(path) == 1+len(text)%3 }
		inPlace := arguments{object: argumentOf(node), defaults: defaults}
		for range 8 {
			c := matching(one("a", "b", "a.b", "a.a.b", "a.0", "c"), one("x", "*", "7", "true", "/^[0-9]/"))
			if random.IntN(4) == 0 {
				c = Condition{Arg: c.Arg, Bounds: Bounds{GT: number("3")}}
			}
			want := c.judge(&arguments{object: argumentOf(node.Decode()), defaults: defaults})
			if got := c.judge(&inPlace); got != want {
				t.Fatalf("%+v on %s = %v, want %v", c, text, got, want)
			}
		}
	}
}
