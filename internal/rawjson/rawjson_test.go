package rawjson_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"gatehouse/internal/rawjson"
)

func TestSplitKeepsValuesAsWritten(t *testing.T) {
	o, err := rawjson.Split([]byte(` { "b" : 9007199254740993, "\u0061":"\u00e9", "in" : { "x" : 1.50 }, "list":[1e3] } `), "in")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := string(o.JSON()), `{"b":9007199254740993,"a":"\u00e9","in":{ "x" : 1.50 },"list":[1e3]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := string(o.Object("in").Get("x")); got != "1.50" {
		t.Errorf("inner value is %s", got)
	}
	changed := o.With(
		"b",
		rawjson.String("x"),
	).Without(
		"in",
		"list",
	)
	if string(changed.JSON()) != `{"b":"x","a":"\u00e9"}` || len(o) != 4 ||
		o.Text("b") != "" {
		t.Errorf("With and Without gave %s and left %s", changed.JSON(), o.JSON())
	}
}

func TestAmbiguousTextIsRefused(t *testing.T) {
	many := `{"a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1,"i":1,"j":1,"k":1,"l":1,"m":1,"n":1,"o":1,"p":1,"q":1,"a":2}`
	for _, text := range []string{`{"a":1,"a":2}`, `{"a":1,"\u0061":2}`, many, `{"a":1} {}`, `{"a":}`, `{"a":1`, ``} {
		if _, err := rawjson.Split([]byte(text)); err == nil {
			t.Errorf("Split took %s", text)
		}
	}
	for text, want := range map[string]string{
		`{"a":[{"b":1,"b":1}]}`: `duplicate key "b"`,
		"{\"a\":\"\xff\"}":      "UTF-8",
		`{"a":"\ud83d"}`:        "surrogate",
		`{"a":1e99999}`:         "too large",
		`[[[[1]]]]`:             "more than 3 levels",
	} {
		if _, err := rawjson.Decode([]byte(text), 3); err == nil || !strings.Contains(rawjson.Explain(err), want) {
			t.Errorf("Decode(%s) = %v, want %q", text, err, want)
		}
	}
}

func TestCanonicalIgnoresOnlyOrderAndSpelling(t *testing.T) {
	canonical := func(text string) string {
		v, err := rawjson.Decode([]byte(text), 8)
		if err != nil {
			t.Fatal(err)
		}
		out, _ := rawjson.Canonical(v)
		return string(out)
	}
	same := canonical(`{"a":1,"b":{"c":"é","d":9007199254740993}}`)
	if got := canonical(`{ "b":{"d":9007199254740993,"c":"\u00e9"}, "a":1}`); got != same {
		t.Errorf("%s differs from %s", got, same)
	}
	for _, other := range []string{`{"a":"1","b":{"c":"é","d":9007199254740993}}`, `{"a":1,"b":{"c":"é","d":9007199254740992}}`} {
		if canonical(other) == same {
			t.Errorf("%s is taken for the same", other)
		}
	}
}

func TestCheckDepthDoesNotCountBracketsInStrings(t *testing.T) {
	if err := rawjson.CheckDepth([]byte(`[["[[[[{{{{"],[],[]]`), 2); err != nil {
		t.Error(err)
	}
	if rawjson.CheckDepth([]byte(`[[[]]]`), 2) == nil {
		t.Error("three levels passed a limit of two")
	}
}

// Whatever Decode accepts, the standard library reads as the same value, before and after a round trip through Split.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`{}`, `{"a":[1,"b\n",{"c":null}],"d":-1.5e3}`, `{"a":1,"a":2}`, `{"\ud83d\ude00":true}`, `[1,]`, `{"a" : {"a":{}}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := rawjson.Decode(text, 64)
		if err != nil {
			return
		}
		texts := [][]byte{text}
		if o, err := rawjson.Split(text, "a"); err == nil {
			texts = append(texts, o.JSON())
		}
		if mapped, err := rawjson.MapStrings(text, func(s string) string { return s }); err != nil || !bytes.Equal(mapped, text) {
			t.Fatalf("MapStrings changed %s to %s: %v", text, mapped, err)
		}
		for _, text := range texts {
			var want any
			std := json.NewDecoder(bytes.NewReader(text))
			std.UseNumber()
			if err := std.Decode(&want); err != nil || !cmp.Equal(got, want) {
				t.Fatalf("%s: got %v, want %v (%v)", text, got, want, err)
			}
		}
	})
}

// The scanner that reads a call must see what a strict one sees.
func FuzzAgreesWithJSONText(f *testing.F) {
	for _, seed := range []string{
		` { "a" : [1, -0.5e+3, "x\n}"] , "p\u0061rams" : { "params": { } , "b":{"c":"{"} } , "z":null } `, `{"a":1,}`, `{"a":01}`, `{"a":1} "`, `{} ]`, `{},`,
		`{"\ud800\u0041":"\ud83d\ude00"}`, "{\"a\":\"\xff\"}", `[1 2]`, `[[],{"a":"b"},true] `, `{"a":tru}`, `{"a":"\u12"}`, `-`, `1.`, `1e`, "{\"a\n\":1}", ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		value := jsontext.Value(text)
		wellFormed := value.IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		same, err := rawjson.MapStrings(text, func(s string) string { return s })
		if (err == nil) != wellFormed || wellFormed && string(same) != string(text) {
			t.Fatalf("MapStrings(%q) = %q, %v", text, same, err)
		}
		if _, err := rawjson.Decode(text, 100); err == nil && !value.IsValid() {
			t.Fatalf("Decode accepts %q", text)
		}
		if rawjson.Elements(text) != nil && !wellFormed {
			t.Fatalf("Elements accepts %q", text)
		}
		o, err := rawjson.Split(text, "params")
		if err == nil && !wellFormed || err != nil && value.Kind() == '{' && value.IsValid() {
			t.Fatalf("Split(%q): %v", text, err)
		}
		for err == nil && o != nil && value.IsValid() {
			var want map[string]jsontext.Value
			if err := jsonv2.Unmarshal(value, &want); err != nil || len(want) != len(o) {
				t.Fatalf("%q has %d members, not %d: %v", value, len(want), len(o), err)
			}
			for _, m := range o {
				if string(want[m.Name]) != string(m.Value) {
					t.Fatalf("in %q, %q is %q, not %q", value, m.Name, want[m.Name], m.Value)
				}
			}
			value = o.Get("params")
			o = o.Object("params")
		}
	})
}
