package visible_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gatehouse/internal/visible"
)

// sketch writes a layout with L‹…› and R‹…› for isolates, and returns its escapes too.
func sketch(s string, form visible.Form) (drawn, escapes string) {
	signs := map[visible.Kind]string{
		visible.LeftToRight: "L‹", visible.RightToLeft: "R‹", visible.RightToLeftLine: "R‹", visible.Close: "›", visible.LineEnd: "\n",
	}
	for piece, kind := range visible.Layout(s, form) {
		drawn += signs[kind] + piece
		if kind == visible.Escape {
			escapes += piece
		}
	}
	return drawn, escapes
}

const scotland = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"

func TestOrdinaryMailHasNoEscapes(t *testing.T) {
	for name, mail := range map[string]string{
		"Persian": "سلام آقای رضایی،\r\n\r\n\tمی\u200cخواستم بپرسم آیا فاکتور\u200cها و نامه\u200cهای شرکت به دست\u200cتان رسیده\u200cاند؟\r\n" +
			"لطفاً مبلغ ۱٬۲۰۰٬۰۰۰\u00a0تومان را بپردازید و به ali@example.com خبر بدهید.\u200f\r\nبا احترام",
		"Hebrew":                         "\u200fשלום דנה,\nהחשבונית על סך 1,200\u00a0₪ נשלחה ל-dana@example.com.\nתודה רבה!\u200f\nטלפון:\t050-123 4567",
		"Hindi":                          "नमस्ते,\nकृपया परीक्\u200dषा की तारीख़ बताइए। श्रीमान्\u200c को उद्\u200cघाटन में बुलाया है।\nधन्यवाद",
		"Sinhala, Bengali and Malayalam": "ශ්\u200dරී ලංකා র\u200d্যাব അവന്\u200d വന്നു",
		"French": "Bonjour\u202f!\n\u00a0\nLe devis «\u00a0Été\u00a0» s’élève à 12\u202f500,00\u00a0€. Courriel\u00a0: zoe@example.fr\u202f; " +
			"ou écrivez à\u00a0aide@example.fr.\n\u00a0\u00a0\u00a0M.\u00a0Dupont",
		"Japanese": "\u3000山田\u3000太郎様\n\u3000お世話になります。",
		"emoji": "Thanks ❤\ufe0f ☺\ufe0e 👨\u200d👩\u200d👧\u200d👦 👩🏽\u200d💻 🏳\ufe0f\u200d🌈 🤷🏻\u200d♀\ufe0f 1\ufe0f\u20e3 🇫🇷 " +
			"👩🏻\u200d❤\ufe0f\u200d💋\u200d👨🏿 🙂\u200d↔\ufe0f " + scotland,
		"a table":  "name\temail\tsum\nAnn\tann@example.com\t100\n",
		"a price":  "1\u202f000\u00a0€",
		"one word": "می\u200cخواهم",
	} {
		if _, escapes := sketch(mail, visible.Lines); escapes != "" {
			t.Errorf("%s: got the escapes %s", name, escapes)
		}
		exact, _ := json.Marshal(map[string]string{"to": "ann@example.com", "body": mail})
		if _, escapes := sketch(string(exact), visible.OneLine); escapes != "" {
			t.Errorf("%s as JSON: got the escapes %s", name, escapes)
		}
	}
}

func TestWhatCouldDeceiveIsSpelledOut(t *testing.T) {
	for _, tt := range []struct{ name, in, want string }{
		{"an override", "see invoice\u202efdp.exe", `\u202e`},
		{"embeddings and isolates in Hebrew", "שלום \u202bעולם\u202c \u2067טוב\u2069", `\u202b\u202c\u2067\u2069`},
		{"joiners in Latin", "log in to pay\u200dpal or pay\u200cpal", `\u200d\u200c`},
		{"other characters of no width", "a\u200bb c\u2060d e\u00adf g\ufeffh", `\u200b\u2060\u00ad\ufeff`},
		{"a joiner between scripts", "a\u200cب ب\u200ca ب\u200dक", `\u200c\u200c\u200d`},
		{"a joiner at a word's edge", "\u200cسلام سلام\u200c", `\u200c\u200c`},
		{"a run of joiners", "می\u200c\u200d\u200cخواهم", `\u200c\u200d\u200c`},
		{"a joiner after every letter", "س\u200dل\u200dم\u200dت\u200dی", `\u200d\u200d`},
		{"a joiner in an address", "علی\u200dرضا@example.com", `\u200d`},
		{"a run of selectors", "❤\ufe0f\ufe0f\ufe01\U000e0100", `\ufe0f\ufe01\udb40\udd00`},
		{"selectors on text", "a\ufe0f 1\ufe0f é\ufe0f", `\ufe0f\ufe0f\ufe0f`},
		{"emoji that do not join", "🍕\u200d🚗 👩\u200d", `\u200d\u200d`},
		{"a chain of emoji", strings.Repeat("👨\u200d", 4) + "👦", strings.Repeat(`\u200d`, 4)},
		{"tags", "hi\U000e0041 🏴\U000e0068\U000e007f", `\udb40\udc41\udb40\udc68\udb40\udc7f`},
		{"tags after a real flag", scotland + "\U000e0041", `\udb40\udc41`},
		{"a lone carriage return", "pay 10\rpay 99\r\r\nnow", `\r\r`},
		{"a header's end after an address", "ann@example.com\r\n", `\r`},
		{"controls", "a \x1b[2J\x00\u0085\u2028 \xff", `\u001b\u0000\u0085\u2028\xff`},
		{"blank glyphs", "a \u3164\u2800\u115f b\u200ac", `\u3164\u2800\u115f\u200a`},
		{"spaces at an address's edges", "\u00a0ann@example.com\t", `\u00a0\t`},
		{"a space after a name and address", "Ann <ann@example.com>\u00a0", `\u00a0`},
		{"a space after a name", "admin\u3000", `\u3000`},
		{"a space inside an address", "ann@exam\u00a0ple.com", `\u00a0`},
		{"spaces inside addresses in prose", "go to https://bank.com\u00a0.evil.com or ann@exam\u202fple.com now", `\u00a0\u202f`},
		{"a run of different spaces", "a b\u2002\u2003\u2002c", `\u2002\u2003\u2002`},
		{"direction marks away from Hebrew", "pay 10\u200f 20\u200f now", `\u200f\u200f`},
		{"direction marks in a word, and in a run", "של\u200eום עולם\u200f\u200e", `\u200e\u200f\u200e`},
		{"a direction mark after a name", "דנה\u200f", `\u200f`},
		{"each string of JSON alone", "{\"a\":\"two words\",\"to\":\"ann\u00a0\"}", `\u00a0`},
	} {
		if _, got := sketch(tt.in, visible.Lines); got != tt.want {
			t.Errorf("%s: got the escapes %s, want %s", tt.name, got, tt.want)
		}
	}
}

func TestDirections(t *testing.T) {
	for _, tt := range []struct {
		name     string
		form     visible.Form
		in, want string
	}{
		{"each line has its own", visible.Lines, "שלום!\r\nHello!", "R‹שלום!›\nHello!"},
		{"one line", visible.OneLine, "a\tb c\n", `a\tb c\n`},
		{"a Latin name first", visible.Lines, "iPhone 15 را خریدم.", "R‹L‹iPhone 15› را خریدم.›"},
		{"Hebrew names in English", visible.Lines, "From דוד to משה כהן 100 200 now", "From R‹דוד› to R‹משה כהן› 100 200 now"},
		{"a telephone number", visible.Lines, "חייגו +972 50 1234.", "R‹חייגו L‹+972 50 1234›.›"},
		{"an area code", visible.Lines, "חייגו (03) 123-4567", "R‹חייגו L‹(03) 123-4567››"},
		{"signs and hyphens", visible.Lines, "יתרה -50 ב-10%", "R‹יתרה L‹-50› ב-L‹10%››"},
		{"a list of numbers", visible.Lines, "דירות 1, 2", "R‹דירות L‹1›, L‹2››"},
		{"brackets", visible.Lines, "אב (גד 5) 6 x (y) הו", "R‹אב (גד L‹5›) L‹6 x (y)› הו›"},
		{"an address", visible.Lines, "שלחו ל-123@example.com.", "R‹שלחו ל-L‹123@example.com›.›"},
		{"an address with Hebrew in it", visible.Lines, "https://אב.גד/1/הו", "https://R‹אב›.R‹גד›/1/R‹הו›"},
		{"a file name", visible.Lines, "אב.exe", "R‹אב›.exe"},
		{"Arabic-Indic digits", visible.Lines, "١٢ ٣٤", "L‹١٢› L‹٣٤›"},
		{"a direction mark", visible.Lines, "אב\u200e גד", "R‹אבL‹\u200e› גד›"},
		{"JSON", visible.OneLine, `{"אב":"גד!\nהו","ז":[1,2]}`, `{"R‹אב›":"R‹גד!›\nR‹הו›","R‹ז›":[1,2]}`},
		{"JSON in JSON", visible.OneLine, `["{\"אב\":\"גד\"}"]`, `["{\"R‹אב›\":\"R‹גד›\"}"]`},
		{"a diff", visible.Source, `+  - אב: [גד, "הו, ז"] # חט, י`, `+  - R‹אב›: [R‹גד›, "R‹הו, ז›"] # R‹חט, י›`},
	} {
		if got, _ := sketch(tt.in, tt.form); got != tt.want {
			t.Errorf("%s:\n got %q\nwant %q", tt.name, got, tt.want)
		}
	}
}

func TestLayoutLosesNothingAndClosesItsIsolates(t *testing.T) {
	parts := strings.Split(
		"א|ب|١|۱|a|co|1| |.|,|@|/|(|)|[|-|\"|'|\\|: |\t|\n|\u00a0|\u200c|\u200d|\u200f|\u202e|\ufe0f|\u05b8|👩|💻|ל-|\xff",
		"|",
	)
	rapid.Check(t, func(t *rapid.T) {
		s := strings.Join(rapid.SliceOf(rapid.SampledFrom(parts)).Draw(t, "parts"), "")
		if rapid.Bool().Draw(t, "quoted") {
			quoted, _ := json.Marshal(s)
			s = string(quoted)
		}
		drawn, _ := sketch(s, visible.Form(rapid.IntRange(0, 2).Draw(t, "form")))
		text := strings.NewReplacer("L‹", "", "R‹", "", "›", "").Replace(drawn)
		if visible.Text(text) != visible.Text(s) || strings.Count(drawn, "‹") != strings.Count(drawn, "›") ||
			strings.Contains(text, "\u202e") {
			t.Fatalf("%q is laid out as %q", s, drawn)
		}
	})
}

func TestTextKeepsTheMeaningOfJSON(t *testing.T) {
	const want = "می\u200cخواهم\t👩\u200d💻\u202e\u00a0\x7f" + scotland
	quoted, _ := json.Marshal(want)
	var got string
	if err := json.Unmarshal([]byte(visible.Text(string(quoted))), &got); err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

// A layout that read any of these again from each of its parts would take hours.
func TestLayoutIsLinear(t *testing.T) {
	for _, part := range []string{
		"plain words ", "می\u200cخواهم ۱۲ ", "\u00a0", "a\u00a0", "a.\u202f", "\u200d", "👨\u200d", "א(", "אב (1", "א 1", "א@", "א\u200f ", "+", "\n",
	} {
		s := "א " + strings.Repeat(part, (1<<20)/len(part))
		start := time.Now()
		for range visible.Layout(s, visible.Lines) {
		}
		if took := time.Since(start); took > time.Minute {
			t.Errorf("%q took %v", part, took)
		} else {
			t.Logf("%q took %v", part, took)
		}
	}
}
