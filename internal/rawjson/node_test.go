package rawjson_test

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"gatehouse/internal/allocs"
	"gatehouse/internal/rawjson"
)

func TestParsingAllocatesLittleWhateverTheShape(t *testing.T) {
	const size = 100_000
	deep := strings.Repeat("[", 100) + strings.Repeat("]", 100)
	for name, c := range map[string]struct {
		text            string
		parse, canonize float64
	}{
		"zeros":   {"[" + allocs.Repeat("0", size) + "]", 0.2, 0.2},
		"objects": {"[" + allocs.Repeat(`{"b":#,"a":{}}`, size) + "]", 0.2, 0.2},
		"nesting": {"[" + allocs.Repeat(deep, size) + "]", 0.2, 0.2},
		"keys":    {"{" + allocs.Repeat(`"#":0`, size) + "}", 2, 8},
		"escapes": {`"` + strings.Repeat(`<\n`, size/3) + `"`, 0.2, 1.5},
	} {
		t.Run(name, func(t *testing.T) {
			text := []byte(c.text)
			var node rawjson.Node
			var err error
			allocs.AtMost(t, c.parse, size, func() { node, err = rawjson.Parse(text, 128) })
			if err != nil {
				t.Fatal(err)
			}
			allocs.AtMost(t, c.canonize, size, func() { _ = node.WriteCanonical(io.Discard) })
		})
	}
}

func TestADuplicateIsFoundAmongManyKeys(t *testing.T) {
	text := []byte("{" + allocs.Repeat(`"k#":0`, 50_000) + `,"\u006b77":1}`)
	_, parsing := rawjson.Parse(text, 1)
	_, splitting := rawjson.Split(text)
	for _, err := range []error{parsing, splitting} {
		if err == nil || !strings.Contains(err.Error(), `duplicate key "k77"`) {
			t.Errorf("got %v", err)
		}
	}
}

func TestSplittingAllocatesEachMemberOnce(t *testing.T) {
	text := []byte("{" + allocs.Repeat(`"key#":0`, 100_000) + "}")
	allocs.AtMost(t, 8, len(text), func() { _, _ = rawjson.Split(text) })
}

// Stored digests were made from what encoding/json writes of the decoded value.
func FuzzCanonicalTextIsThatOfEncodingJSON(f *testing.F) {
	bulky := `["]\\",` + allocs.Repeat(`{"b":[#], "a":"}\""}`, 600) + `]`
	for _, seed := range []string{
		` { "b":1.50e+3, "\u0061":[true,null, {}], "é":"<>&\u2028\u2029\u007f\u0000\b\f\n\r\t\/\\\"\ud83d\ude00\ufffd", "\uffff":0, "😀":-0 } `,
		`[[` + bulky + `,{"z":` + bulky + `,"y":[` + bulky + `]}],0]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		node, err := rawjson.Parse(text, 64)
		if err != nil {
			return
		}
		var decoded any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&decoded); err != nil {
			t.Fatal(err)
		}
		want, _ := json.Marshal(decoded)
		var got bytes.Buffer
		if err := node.WriteCanonical(&got); err != nil || got.String() != string(want) {
			t.Errorf("got %s, want %s (%v)", &got, want, err)
		}
	})
}
