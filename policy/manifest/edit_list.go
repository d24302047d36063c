package manifest

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// This file changes a list in a file's text. Encoding the parsed document again
// would lose its blank lines, indentation and quoting.

var errLayout = errors.New(
	"it is laid out in a way that cannot be changed safely, such as with an anchor that is used elsewhere: edit it by hand",
)

// atEnd is the position after a list's last item.
const atEnd = math.MaxInt

// insertItem returns the text with an item before the list's i-th, or at its end.
func insertItem(text string, list listName, i int, item any) (string, error) {
	var node yaml.Node
	var plain any
	if err := errors.Join(node.Encode(item), node.Decode(&plain)); err != nil {
		return "", fmt.Errorf("encode the new entry: %w", err)
	}
	return rewrite(text, list, func(l *layout, items []any) (string, []any, error) {
		var err error
		if l.key == nil || len(l.list.Content) == 0 {
			if l, err = newLayout(l.withEmptyList(list.key), list); err != nil {
				return "", nil, err
			}
			if list.slug != "" {
				node.Style = yaml.FlowStyle // A connector's rules read best one to a line.
			}
		}
		items = slices.Insert(items, min(i, len(items)), plain)
		switch {
		case l.key == nil:
			return "", nil, errLayout
		case !isFlow(l.list):
			return l.insertBlock(i, &node), items, nil
		case i < len(l.list.Content):
			return l.insertFlow(i, &node), items, nil
		}
		return l.appendFlow(&node), items, nil
	})
}

// removeItem returns the text without the list's i-th item.
// Comments above the item stay, since they may head several.
func removeItem(text string, list listName, i int) (string, error) {
	return rewrite(text, list, func(l *layout, items []any) (string, []any, error) { return l.remove(i, items) })
}

func removeConnector(text, slug string) (string, error) {
	return rewrite(text, listName{key: "connectors"}, func(l *layout, items []any) (string, []any, error) {
		return l.remove(l.connector(slug), items)
	})
}

// remove returns the text and the items without the i-th.
func (l *layout) remove(i int, items []any) (string, []any, error) {
	switch {
	case i < 0 || i >= len(l.list.Content):
		return "", nil, errLayout
	case isFlow(l.list):
		return l.removeFlow(i), slices.Delete(items, i, i+1), nil
	}
	return l.removeBlock(i), slices.Delete(items, i, i+1), nil
}

// setField returns the text with another word as the value of a key in the list's i-th item.
func setField(text string, list listName, i int, key, word string) (string, error) {
	return rewrite(text, list, func(l *layout, items []any) (string, []any, error) {
		if i >= len(l.list.Content) {
			return "", nil, errLayout
		}
		fields, _ := items[i].(map[string]any)
		for pair := range slices.Chunk(l.list.Content[i].Content, 2) {
			if fields != nil && pair[0].Value == key {
				at := l.offset(pair[1])
				fields[key] = word
				return l.text[:at] + strings.Replace(l.text[at:], pair[1].Value, word, 1), items, nil
			}
		}
		return "", nil, errLayout
	})
}

// rewrite applies a change, which returns the new text and the items that the list should then hold. It parses
// the new text, and refuses it unless it differs from the old one in just those items.
func rewrite(text string, list listName, change func(*layout, []any) (string, []any, error)) (string, error) {
	body := strings.TrimPrefix(text, "\ufeff")
	mark := text[:len(text)-len(body)]
	unended := ""
	if !strings.HasSuffix(body, "\n") {
		unended = lineEnding(body)
	}
	l, err := newLayout(body+unended, list)
	if err != nil {
		return "", err
	}
	var want, got map[string]any
	if l.top.Decode(&want) != nil || l.mappingIn(want, list) == nil {
		return "", errLayout
	}
	holder := l.mappingIn(want, list)
	items, _ := holder[list.key].([]any)
	body, items, err = change(l, items)
	if err != nil {
		return "", err
	}
	holder[list.key] = items
	if yaml.Unmarshal([]byte(body), &got) != nil || l.mappingIn(got, list) == nil {
		return "", errLayout
	}
	holder = l.mappingIn(got, list)
	if holder[list.key] == nil {
		holder[list.key] = []any{}
	}
	if !reflect.DeepEqual(got, want) {
		return "", errLayout
	}
	return mark + strings.TrimSuffix(body, unended), nil
}

// withEmptyList returns the text with the list's key, and nothing in the place of its items.
func (l *layout) withEmptyList(name string) string {
	at := l.offset(l.root) + 1
	switch {
	case l.key == nil && isFlow(l.root) && l.json:
		return l.text[:at] + fmt.Sprintf("%q: [], ", name) + l.text[at:]
	case l.key == nil && isFlow(l.root):
		last := strings.TrimRight(l.text[:l.flowEnd(l.root)-1], " \t\r\n,")
		if strings.Contains(last[strings.LastIndexByte(last, '\n')+1:], " #") {
			return l.text[:at] + name + ": [], " + l.text[at:]
		}
		return last + ", " + name + ": []" + l.text[len(last):]
	case l.key == nil:
		first := l.root
		if len(first.Content) > 0 {
			first = first.Content[0] // The mapping's own column may be that of an anchor before it.
		}
		at = l.starts[l.limit()]
		return l.text[:at] + strings.Repeat(" ", first.Column-1) + name + ":" + l.eol + l.text[at:]
	}
	at = l.offset(l.list)
	empty := l.list.Value // null, ~ or nothing
	switch {
	case isFlow(l.root) && !isFlow(l.list):
		return l.text[:at] + "[]" + l.text[at+len(empty):]
	case !isFlow(l.root) && strings.HasPrefix(l.text[at:], "[]"):
		empty = "[]"
	case empty == "":
		return l.text
	}
	return strings.TrimRight(l.text[:at], " ") + l.text[at+len(empty):]
}

// insertBlock writes the item the way that its neighbour is written, above any comment on the i-th.
func (l *layout) insertBlock(i int, item *yaml.Node) string {
	after := l.key.Line
	dash := strings.Repeat(" ", l.key.Column+1) + "- "
	if n := len(l.list.Content); n > 0 {
		near := min(i, n-1)
		if i > 0 {
			_, after = l.span(min(i, n) - 1)
		}
		dash = dashShape.FindString(l.line(l.dashLine(near)))
		if !strings.HasSuffix(dash, " ") {
			dash += " "
		}
		item.Style = l.list.Content[near].Style & yaml.FlowStyle
	}
	var added strings.Builder
	for line := range strings.SplitSeq(l.render(item), "\n") {
		added.WriteString(dash + line + l.eol)
		dash = strings.Repeat(" ", len(dash))
	}
	return l.text[:l.starts[after]] + added.String() + l.text[l.starts[after]:]
}

// removeBlock returns the text without the lines of the i-th item of a block list.
func (l *layout) removeBlock(i int) string {
	first, end := l.span(i)
	if blank(l.line(first-1)) && blank(l.line(end)) {
		first--
	}
	return l.text[:l.starts[first]] + l.text[l.starts[end]:]
}

// restOfLine matches what may follow a flow item that ends its line. Its group is the comma.
var restOfLine = regexp.MustCompile(`^[ \t]*(,?)[ \t]*(?:#.*)?\r?\n`)

// insertFlow returns the text with an item before the i-th of a list in brackets.
func (l *layout) insertFlow(i int, item *yaml.Node) string {
	item.Style = yaml.FlowStyle
	at := l.offset(l.list.Content[i])
	gap := " "
	indent := l.text[l.starts[l.list.Content[i].Line-1]:at]
	if blank(indent) {
		gap = l.eol + indent
	}
	return l.text[:at] + l.render(item) + "," + gap + l.text[at:]
}

// appendFlow returns the text with an item at the end of a list in brackets.
func (l *layout) appendFlow(item *yaml.Node) string {
	item.Style |= yaml.FlowStyle
	added := l.render(item)
	n := len(l.list.Content)
	if n == 0 {
		at := l.offset(l.list) + 1
		return l.text[:at] + added + l.text[at:]
	}
	last := l.list.Content[n-1]
	end := l.flowEnd(last)
	indent := l.text[l.starts[last.Line-1]:l.offset(last)]
	rest := restOfLine.FindStringSubmatch(l.text[end:])
	switch {
	case !blank(indent) || rest == nil:
		return l.text[:end] + ", " + added + l.text[end:]
	case rest[1] == "":
		return l.text[:end] + "," + rest[0] + indent + added + l.eol + l.text[end+len(rest[0]):]
	}
	end += len(rest[0])
	return l.text[:end] + indent + added + "," + l.eol + l.text[end:]
}

var leadingComma = regexp.MustCompile(`^\s*,[ \t]*`)

// removeFlow returns the text without the i-th item of a list in brackets.
func (l *layout) removeFlow(i int) string {
	item := l.list.Content[i]
	start := l.offset(item)
	end := l.flowEnd(item)
	comma := leadingComma.FindString(l.text[end:])
	rest := restOfLine.FindString(l.text[end:])
	if rest != "" && blank(l.text[l.starts[item.Line-1]:start]) {
		start = l.starts[item.Line-1]
		end += len(rest)
	} else {
		end += len(comma)
	}
	before := l.text[:start]
	if comma == "" && i > 0 { // The item has no comma after it, so the one before it goes.
		at := l.flowEnd(l.list.Content[i-1])
		before = before[:at] + strings.Replace(before[at:], ",", "", 1)
		if !strings.Contains(before[at:], "\n") {
			before = before[:at]
		}
	}
	return before + l.text[end:]
}

// render returns an item's text. In a file that may be JSON, it is JSON too.
func (l *layout) render(item *yaml.Node) string {
	if l.json {
		quoteStrings(item)
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(item) // If this fails, rewrite finds that the text is wrong.
	return strings.TrimSuffix(text.String(), "\n")
}

func quoteStrings(n *yaml.Node) {
	if n.ShortTag() == "!!str" {
		n.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		quoteStrings(child)
	}
}
