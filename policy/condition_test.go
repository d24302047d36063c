package policy

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"

	"gatehouse/internal/rawjson"
)

func (o outcome) String() string { return [...]string{"nothing", "yes", "no", "unsure"}[o] }

func decode(text string) (map[string]any, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var args map[string]any
	err := decoder.Decode(&args)
	return args, err
}

func matching(arg, pattern string) Condition {
	return Condition{Arg: must(ParsePath(arg)), Match: must(ParseValuePattern(pattern))}
}

func number(text string) *Number { return new(must(ParseNumber(text))) }

// expect also checks that negate swaps yes and no and leaves unsure alone.
func expect(t *testing.T, name string, c Condition, args string, def Defaults, want outcome) {
	t.Helper()
	decoded := must(decode(args))
	if got := c.judge(&arguments{object: argumentOf(decoded), defaults: def}); got != want {
		t.Errorf("%s on %s = %v, want %v", name, args, got, want)
	}
	inPlace := rawjson.Checked([]byte(args))
	if got := c.judge(&arguments{object: argumentOf(inPlace), defaults: def}); got != want {
		t.Errorf("%s on %s, read in place, = %v, want %v", name, args, got, want)
	}
	c.Negate = true
	if got, want := c.judge(
		&arguments{object: argumentOf(decoded), defaults: def},
	), map[outcome]outcome{yes: no, no: yes, unsure: unsure}[want]; got != want {
		t.Errorf("negated %s on %s = %v, want %v", name, args, got, want)
	}
}

func TestMatch(t *testing.T) {
	for pattern, cases := range map[string]map[outcome][]string{
		"prod": {
			yes: {`"prod"`, `"PROD"`, `["prod", ["Prod"]]`},
			no:  {`"production"`, `""`, `null`, `[]`, `true`, `7`, `["a", "b"]`, `"100%"`, `"123e4567"`, `1e999999999`},
			unsure: {
				`" prod"`, `"prod\n"`, `"prod\u0000"`, `"%70rod"`, `"%2570rod"`, `"%20prod"`, `"./prod"`, `"prod/"`, `{}`,
				`["prod", "a"]`, `["prod", null]`, `["prod", []]`,
			},
		},
		"a*z":         {yes: {`"a.b\nz"`}},
		"[auto-sent]": {yes: {`"[Auto-Sent]"`}},
		"gmail":       {no: {`"gmaİl"`}},
		"true":        {yes: {`true`, `"True"`}, no: {`false`, `1`}},
		"/^v\\d+$/":   {yes: {`"V12"`}, no: {`"v"`, `"xv1"`}, unsure: {`"v1\n"`}},
		"2500": {
			yes:    {`2500`, `2.5e3`, `2500.00`, `25000e-1`, `"2500"`},
			no:     {`2501`, `-2500`, `1e999999999`, `"2,500"`},
			unsure: {`"2.5e3"`, `"02500"`, `"+2500"`, `" 2500.0"`},
		},
		"18014398509481985": {yes: {`18014398509481985`}, no: {`18014398509481984`}},
		"10.50":             {yes: {`10.5`, `"10.50"`}, unsure: {`"10.5"`}},
		"0.00*":             {yes: {`1e-3`}, no: {`1e-2`, `-0`}, unsure: {`1e-999999999`, `1e-99999999999999999999999`}},
		"*@acme.test": {
			yes: {
				`"jo@acme.test"`, `"Jo <JO@acme.test>, al@acme.test;"`, `"\"Li, Jo\" <jo@acme.test>"`,
				`"\"jo@acme.test\" <jo@acme.test>"`, `"o'neil@acme.test"`,
			},
			no: {`"jo@else.test"`, `"jo@acme.test.else.test"`, `"jo@notacme.test"`, `"jo"`, `"a@else.test; b@else.test"`},
			unsure: {
				`"x@else.test,jo@acme.test"`, `"x@else.test jo@acme.test"`, `"x@else.test\njo@acme.test"`, `"x@else.test@acme.test"`, `"@"`,
				`"jo%40acme.test"`, `"jo@acme.test."`, `"\"jo@acme.test\" <x@else.test>"`, `"jo@acme.test (x@else.test)"`,
				`"\"x@else.test,\"@acme.test"`,
			},
		},
		"pub/*": {
			yes: {`"pub/a/b"`, `"pub/a..b"`, `"pub/a%20b"`},
			no:  {`"etc/pub/a"`, `"public/a"`},
			unsure: {
				`"pub/../a"`, `"pub/.."`, `"etc/../x"`, `"pub/%2e%2e/a"`, `"pub/%2e%2e/a%"`, `"pub/..\\a"`, `"pub/..;/a"`,
				`"./pub/a"`, `"./pub/"`, `"pub%2Fa"`, `"pub\\a"`, `"pub/%25252525252e"`,
			},
		},
		"*.md": {yes: {`"../a.md"`}},
		"https://*.acme.test/*": {
			yes: {`"https://a.b.acme.test/x?y#z"`, `"HTTPS://A.acme.test/"`, `"https://a.acme.test"`, `"https://a.acme.test/100%25"`},
			no: {
				`"https://else.test/.acme.test/"`, `"https://else.test?.acme.test/"`, `"https://else.test#.acme.test/"`,
				`"https://a.acme.test@else.test/"`, `"https://a.acme.test.else.test/"`, `"http://a.acme.test/"`, `"a.acme.test"`,
			},
			unsure: {
				`"https://else.test\\.acme.test/"`, `"https://else.test:.acme.test/"`, `"https://u@a.acme.test/"`,
				`"https://a.acme.test:443/"`,
				`"https://a.acme.test./"`, `"https:/a.acme.test/"`, `"https:///a.acme.test/"`, `" https://a.acme.test/"`,
				`"https://a.acme.test/../x"`,
			},
		},
		"https://acme.test/admin/*": {
			no:     {`"https://acme.test/a/admin/x"`},
			unsure: {`"https://acme.test//admin/x"`, `"https://acme.test/%61dmin/x"`},
		},
		"https://acme.test*": {yes: {`"https://acme.test"`}, no: {`"https://else.test/"`}, unsure: {`"https://acme.test/x"`}},
		"http://*":           {yes: {`"http://a.test/x"`}, no: {`"https://a.test/x"`}},
		"*://acme.test/*":    {yes: {`"ftp://acme.test/x"`}, no: {`"https://else.test/://acme.test/"`}},
		"file:///srv/*":      {yes: {`"file:///srv/a"`}, no: {`"file:///etc/a"`}, unsure: {`"file:/srv/a"`}},
	} {
		for want, values := range cases {
			for _, v := range values {
				expect(t, pattern, matching("v", pattern), `{"v": `+v+`}`, nil, want)
			}
		}
	}
}

func TestComparisons(t *testing.T) {
	for name, tc := range map[string]struct {
		bounds Bounds
		cases  map[outcome][]string
	}{
		"gte 500": {Bounds{GTE: number("500")}, map[outcome][]string{
			yes: {`500`, `5e2`, `"500.0"`, `1e999999999`, `1e99999999999999999999999`, `[500, "600"]`},
			no:  {`499.99999999999999999999`, `-500`, `0`, `0e999999999`, `1e-999999999`, `-1e999999999`},
			unsure: {
				`null`, `[]`, `true`, `{}`, `""`, `"."`, `"5e"`, `" 500"`, `"$500"`, `"0x200"`, `"NaN"`, `"Infinity"`, `"--5"`,
				`[1, 500]`, `"5000000e-6"`,
			},
		}},
		"gt -1.5, lte 0": {Bounds{GT: number("-1.5"), LTE: number("0")}, map[outcome][]string{
			yes: {`-1.49`, `0`, `-0.0`}, no: {`-1.5`, `-2`, `1e-400`},
		}},
		"lt 10": {Bounds{LT: number("1e1")}, map[outcome][]string{yes: {`9.9`}, no: {`10`}}},
	} {
		c := Condition{Arg: Path{"v"}, Bounds: tc.bounds}
		expect(t, name, c, `{}`, nil, unsure)
		for want, values := range tc.cases {
			for _, v := range values {
				expect(t, name, c, `{"v": `+v+`}`, nil, want)
			}
		}
	}
}

func TestPaths(t *testing.T) {
	for args, want := range map[string]outcome{
		`{"a": {"b": "x"}}`:                   yes,
		`{"a": [{"b": ["x"]}, [{"b": "x"}]]}`: yes,
		`{"a": [{"b": "x"}, {"b": "y"}]}`:     unsure,
		`{"a": [{"b": "x"}, {}]}`:             unsure,
		`{}`:                                  no,
		`{"a": "x"}`:                          no,
		`{"a": null}`:                         no,
		`{"A": {"b": "y"}}`:                   unsure,
		`{"a": {"b": "x", "B": "x"}}`:         unsure,
		`{"a.b": "x"}`:                        unsure,
		`{"a.b": "y"}`:                        no,
		`{"a.b.c": "x"}`:                      no,
	} {
		expect(t, "a.b", matching("a.b", "x"), args, nil, want)
	}
	expect(t, "a.0", matching("a.0", "x"), `{"a": ["x"]}`, nil, unsure)
	for _, text := range []string{"", "a..b", "a.", "$.a", "a[0]", "a[*].b", "a.*.b"} {
		if _, err := ParsePath(text); err == nil {
			t.Errorf("the path %q was accepted", text)
		}
	}
}

func TestSchemaDefaults(t *testing.T) {
	def := func(path []string) (any, bool) {
		v, ok := map[string]any{"env": "prod", "items.env": "prod", "opts": map[string]any{"env": "prod"},
			"none": nil, "either": []any{"prod", "dev"}, "chosen": Implied("prod")}[strings.Join(path, ".")]
		return v, ok
	}
	for _, tc := range []struct {
		arg, args string
		want      outcome
	}{
		{"env", `{}`, yes},
		{"env", `{"env": "dev"}`, no},
		{"env", `{"env": null}`, unsure},
		{"env", `{"env": []}`, unsure},
		{"items.env", `{}`, unsure},
		{"items.env", `{"items": null}`, unsure},
		{"opts.env", `{"opts": null}`, unsure},
		{"none", `{}`, no},
		{"either", `{}`, unsure},
		{"chosen", `{}`, unsure},
		{"env", `{"ENV": "prod"}`, unsure},
		{"items.env", `{"items": [{}, {"env": "prod"}]}`, yes},
		{"items.env", `{"items": []}`, no},
		{"opts.env", `{}`, yes},
		{"other", `{}`, no},
	} {
		expect(t, tc.arg, matching(tc.arg, "prod"), tc.args, def, tc.want)
	}
	expect(t, "any value at all", matching("chosen", "*"), `{}`, def, no)
	expect(t, "another value", matching("chosen", "dev"), `{}`, def, no)

	pageSize := func(path []string) (any, bool) { return json.Number("10"), len(path) == 2 }
	expect(t, "page.size", Condition{Arg: Path{"page", "size"}, Bounds: Bounds{GT: number("100")}}, `{}`, pageSize, no)
}

func TestConditionsCombine(t *testing.T) {
	conditions := []Condition{matching("a", "x"), matching("b", "x")}
	for args, want := range map[string]outcome{
		`{"a": "x", "b": "x"}`: yes, `{"a": {}, "b": "x"}`: unsure, `{"a": {}, "b": "y"}`: no, `{"a": "y", "b": "x"}`: no,
	} {
		if got := judgeAll(conditions, &arguments{object: argumentOf(must(decode(args)))}); got != want {
			t.Errorf("%s = %v, want %v", args, got, want)
		}
	}
}

// Any path, pattern and arguments have an outcome, and a second copy of a value does not change it.
func FuzzArgumentPath(f *testing.F) {
	f.Add("a.b", "*@x.test", `{"a": [{"b": "A <a@x.test>"}, {"B": 1}]}`)
	f.Add("a.b", "https://*.x/*", `{"a.b": "https://%zz", "a": {"b": "https:"}}`)
	f.Add("a", "1*", `{"a": [1e999999999, null, []]}`)
	f.Add("a.0", "/x/", `{"a": [["%"]]}`)
	f.Fuzz(func(t *testing.T, arg, pattern, text string) {
		path, pathErr := ParsePath(arg)
		match, matchErr := ParseValuePattern(pattern)
		args, argsErr := decode(text)
		if pathErr != nil || matchErr != nil || argsErr != nil {
			return
		}
		c := Condition{Arg: path, Match: match}
		once := c.judge(&arguments{object: argumentOf(args)})
		c.Arg = append(Path{"list"}, path...)
		twice := c.judge(
			&arguments{object: argumentOf(map[string]any{"list": []any{args, args}})},
		)
		if once == 0 ||
			(twice != once && !allDigits(path[0])) {
			t.Errorf("once %v, twice %v", once, twice)
		}
	})
}

// Numbers compare and print as math/big has them.
func FuzzNumber(f *testing.F) {
	for _, seed := range [][2]string{{"1e3", "1000"}, {"-0.05", "-.5"}, {"0", "-0e5"}, {"12.30", "1.23E+1"}, {"9.", "010"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		x, errA := ParseNumber(a)
		y, errB := ParseNumber(b)
		if errA != nil || errB != nil {
			return
		}
		plain, _ := x.plain()
		exactA, okA := new(big.Rat).SetString(a)
		exactB, okB := new(big.Rat).SetString(b)
		printed, _ := new(big.Rat).SetString(plain)
		if okA && okB && (x.Compare(y) != exactA.Cmp(exactB) || printed.Cmp(exactA) != 0) {
			t.Errorf("%s (%s) against %s = %d", a, plain, b, x.Compare(y))
		}
	})
}
