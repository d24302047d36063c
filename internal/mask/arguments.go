package mask

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

const (
	// ArgumentRoom is how many bytes of arguments a record keeps, unless their keys need more.
	ArgumentRoom = 8 << 10
	// mostGrowth is how many times larger the room may become for the sake of keys.
	mostGrowth = 4
	maxDepth   = 64
	// maxShortenedDepth bounds how often long arguments are read, which is once for each level.
	maxShortenedDepth = 16

	maskedValue = `"` + Mark + `"`
)

// Arguments returns a call's arguments as an audit record would keep them, and whether anything was cut.
// It returns nil unless they are an object. See [Masker.Copy].
func Arguments(args jsontext.Value, room int, secrets Finder) (masked jsontext.Value, cut bool) {
	var m Masker
	result, _ := m.Copy(args, room, secrets)
	return result.JSON, result.Cut
}

// A Result is a copy of a JSON object, and says how it differs from the original.
type Result struct {
	JSON jsontext.Value
	// Masked says that a secret was masked, and HeldKey that one of them was a Span with Key.
	Masked, HeldKey bool
	// Cut says that something was shortened or left out, and OmittedKeys that an object lost members.
	Cut, OmittedKeys bool
}

// A Masker copies JSON objects, and reuses its memory from one to the next. The zero value
// is ready to use. It is for one goroutine.
type Masker struct {
	out     []byte
	secrets Finder

	// These describe the present attempt at a copy.
	result    Result
	malformed bool
	lostKeys  bool // an object lost members for want of room
	canGrow   bool // the copy will be made again with more room if it loses keys

	// These are buffers. Each depth has its own items.
	items            [maxDepth][]item
	quoted, unquoted []byte
}

// Copy returns a JSON object without its secrets, which is valid until the next Copy. Values are shortened to fit
// in room bytes, or in up to four times as many where keys would be lost. Strings and numbers that hold no secret
// keep their spelling.
//
// It reports false if raw is not a JSON object. Nothing of that is kept, since there is no telling which parts are secret.
func (m *Masker) Copy(raw []byte, room int, secrets Finder) (Result, bool) {
	raw = bytes.Trim(raw, " \t\r\n")
	if len(raw) == 0 || raw[0] != '{' {
		return Result{}, false
	}
	m.secrets = secrets
	for growth := 1; growth == 1 || m.needsMoreRoom(); growth *= 2 {
		m.out = m.out[:0]
		m.result = Result{}
		m.malformed = false
		m.lostKeys = false
		m.canGrow = growth < mostGrowth
		m.copyContainer(raw, room*growth, 0)
	}
	m.secrets = nil
	if m.malformed || !jsontext.Value(m.out).IsValid() {
		return Result{}, false
	}
	result := m.result
	result.JSON = m.out
	return result, true
}

// needsMoreRoom reports whether the present attempt is to be given up for one with twice the room.
func (m *Masker) needsMoreRoom() bool { return m.lostKeys && m.canGrow && !m.malformed }

// copyValue copies any JSON value. Of a container that is nested too deeply, only the count of its items is kept.
func (m *Masker) copyValue(v token, room, depth int) {
	switch {
	case !isContainer(v.text):
		m.copyScalar(v.text, room)
	case depth == maxDepth-1, depth >= maxShortenedDepth && v.size > room:
		m.copyContainer(v.text, 0, depth)
	default:
		m.copyContainer(v.text, room, depth)
	}
}

// copyContainer copies an object or a list. With no room, it only counts the items.
func (m *Masker) copyContainer(text []byte, room, depth int) {
	b := m.readItems(text, room, depth)
	share := b.share()
	m.result.Cut = m.result.Cut || b.omitted > 0
	m.result.OmittedKeys = m.result.OmittedKeys || b.isObject && b.omitted > 0
	m.lostKeys = m.lostKeys || room > 0 && b.lostKeys()

	names := nameSet{members: b.items}
	m.out = append(m.out, text[0])
	for i, it := range b.items {
		if m.malformed || m.needsMoreRoom() {
			break
		}
		if i > 0 {
			m.out = append(m.out, ',')
		}
		if b.isObject {
			m.copyName(it.name.text, share, &names)
		}
		if it.role == secret {
			m.out = append(m.out, maskedValue...)
			m.result.Masked = true
		} else {
			m.copyValue(it.value, b.roomFor(it, share), depth+1)
		}
	}
	if b.omitted > 0 {
		m.appendOmittedCount(&b, &names)
	}
	m.out = append(m.out, closingBracket(text[0]))
	clear(m.items[depth]) // The items point into the request, which may be large.
}

// readItems reads the items of an object or a list, and marks those whose values are secret.
func (m *Masker) readItems(text []byte, room, depth int) budget {
	b := budget{room: room, isObject: text[0] == '{', items: m.items[depth][:0]}
	pairIsSecret := false
	r := itemReader{text: text}
	for it, ok := r.next(); ok; it, ok = r.next() {
		if b.isObject {
			it.role = m.roleOfMember(it)
			pairIsSecret = pairIsSecret || it.role == pairName && m.roleOf(it.value.text) == secret
		}
		b.add(it)
	}
	m.malformed = m.malformed || r.malformed || r.at != len(text)
	// The buffer is to be cleared later, including the one item that add may have dropped again.
	m.items[depth] = b.items[:min(len(b.items)+1, cap(b.items))]
	// In a pair such as {"name": "Authorization", "value": "…"}, the two may come in either order.
	for i, it := range b.items {
		if pairIsSecret && it.role == pairValue {
			b.items[i].role = secret
		}
	}
	return b
}

func (m *Masker) roleOfMember(it item) role {
	switch string(it.value.text) {
	case "true", "false", "null": // These hide nothing.
		return plain
	}
	return m.roleOf(it.name.text)
}

// roleOf judges a JSON string as a name. Any other value is plain.
func (m *Masker) roleOf(quoted []byte) role {
	if quoted[0] != '"' {
		return plain
	}
	return roleOf(m.unquote(quoted[1 : len(quoted)-1]))
}

// copyName copies a member's name and the colon after it.
func (m *Masker) copyName(quoted []byte, room int, names *nameSet) {
	start := len(m.out)
	m.copyScalar(quoted, room)
	if !bytes.Equal(m.out[start:], quoted) {
		distinct := names.distinct(rawjson.Text(m.out[start:]))
		m.out = rawjson.AppendString(m.out[:start], distinct)
	}
	m.out = append(m.out, ':')
}

// appendOmittedCount ends an object or a list with the number of items that it has lost.
func (m *Masker) appendOmittedCount(b *budget, names *nameSet) {
	if len(b.items) > 0 {
		m.out = append(m.out, ',')
	}
	plural := "s"
	if b.omitted == 1 {
		plural = ""
	}
	if b.isObject {
		m.out = rawjson.AppendString(m.out, names.distinct(CutMark))
		m.out = fmt.Appendf(m.out, `:"%d more key%s"`, b.omitted, plural)
		return
	}
	m.out = fmt.Appendf(m.out, `"%s %d more item%s"`, CutMark, b.omitted, plural)
}

// A nameSet keeps an object's names apart once masking or shortening has made some alike.
type nameSet struct {
	members []item
	taken   map[string]bool
}

// distinct returns name, with a number after it if another member has that name.
func (s *nameSet) distinct(name string) string {
	if s.taken == nil {
		s.taken = map[string]bool{}
		for _, it := range s.members {
			s.taken[rawjson.Text(it.name.text)] = true
		}
	}
	numbered := name
	for n := 2; s.taken[numbered]; n++ {
		numbered = name + " " + strconv.Itoa(n)
	}
	s.taken[numbered] = true
	return numbered
}
