package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"gatehouse/internal/yamldoc"
)

// A layout finds where the parts of one list stand in a file's text.
// The parser says where each value starts, but not where it ends.
type layout struct {
	text, eol string
	// starts holds the offset of each line, counted from 0, and then the text's length.
	starts []int
	// json is set where the whole file is in brackets, as JSON is.
	json bool
	// top is the whole file, and root the mapping that holds the list.
	top, root *yaml.Node
	// key and list are the list's key and value. If root lacks the list, key is nil and list is empty.
	key, list *yaml.Node
	// next is the key after the list, or nil.
	next *yaml.Node
	// item is root's position among the connectors, and end the line after it. Both are 0 at the top level.
	item, end int
}

// A listName is a list at the top level, in the connector with that slug, or in the top-level mapping that within names.
type listName struct{ slug, within, key string }

var (
	dashShape   = regexp.MustCompile(`^ *- *`)
	documentEnd = regexp.MustCompile(`^(---|\.\.\.)\s`)
)

// topLayout returns the layout of a text's top level. The text must end in a line break.
func topLayout(text string) (*layout, error) {
	docs, err := yamldoc.Parse([]byte(text))
	if err != nil || len(docs) != 1 {
		return nil, errLayout
	}
	root := docs[0].Content[0]
	return &layout{text: text, eol: lineEnding(text), starts: lineStarts(text), json: isFlow(root), top: root, root: root}, nil
}

// newLayout finds a list in a text, which must end in a line break.
func newLayout(text string, name listName) (*layout, error) {
	l, err := topLayout(text)
	if err != nil {
		return nil, err
	}
	if name.within != "" {
		l.find(l.root, name.within)
		if l.list.Kind != yaml.MappingNode {
			return nil, errLayout
		}
		// Blank lines and comments at the margin belong to whatever comes next.
		l.end = l.limit()
		for l.end > l.key.Line && (blank(l.line(l.end-1)) || strings.HasPrefix(l.line(l.end-1), "#")) {
			l.end--
		}
		return l, l.enter(l.list, name.key)
	}
	if name.slug == "" {
		return l, l.enter(l.root, name.key)
	}
	if err := l.enter(l.root, "connectors"); err != nil {
		return nil, err
	}
	l.item = l.connector(name.slug)
	if l.item < 0 {
		return nil, errLayout
	}
	if !isFlow(l.list) {
		_, l.end = l.span(l.item)
	}
	return l, l.enter(l.list.Content[l.item], name.key)
}

func lineStarts(text string) []int {
	starts := []int{0}
	for at, r := range text {
		// These are whatever the parser counts as a line break.
		isBreak := r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' || r == '\r' && !strings.HasPrefix(text[at:], "\r\n")
		if isBreak {
			starts = append(starts, at+utf8.RuneLen(r))
		}
	}
	return starts
}

// enter makes the layout that of a list in this mapping.
func (l *layout) enter(mapping *yaml.Node, list string) error {
	l.find(mapping, list)
	if mapping.Kind == yaml.AliasNode || l.list.Kind == yaml.AliasNode || l.list.Kind == yaml.MappingNode {
		return errLayout
	}
	return nil
}

// find is enter for a value of any kind.
func (l *layout) find(mapping *yaml.Node, list string) {
	l.root = mapping
	l.key = nil
	l.list = &yaml.Node{}
	l.next = nil
	for i := 0; i < len(mapping.Content) && l.next == nil; i += 2 {
		key := mapping.Content[i]
		if l.key != nil {
			l.next = key
		} else if key.Value == list {
			l.key = key
			l.list = mapping.Content[i+1]
		}
	}
}

// connector returns the position of the item with this slug, or -1.
func (l *layout) connector(slug string) int {
	return slices.IndexFunc(l.list.Content, func(item *yaml.Node) bool {
		var named struct{ Slug string }
		return item.Decode(&named) == nil && strings.TrimSpace(named.Slug) == slug
	})
}

// mappingIn returns the mapping that holds the list in a decoded document, or nil.
func (l *layout) mappingIn(document map[string]any, name listName) map[string]any {
	if name.within != "" {
		mapping, _ := document[name.within].(map[string]any)
		return mapping
	}
	if name.slug == "" {
		return document
	}
	if connectors, _ := document["connectors"].([]any); l.item < len(connectors) {
		connector, _ := connectors[l.item].(map[string]any)
		return connector
	}
	return nil
}

func lineEnding(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// isFlow reports whether a node is written in brackets, and not as an indented block.
func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// line returns a line with its ending, counting from 0. It returns "" past the last line.
func (l *layout) line(i int) string { return l.text[l.starts[i]:l.starts[min(i+1, len(l.starts)-1)]] }

// offset is where a node starts. Its column counts characters.
func (l *layout) offset(n *yaml.Node) int {
	at := l.starts[n.Line-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(l.text[at:])
		at += size
	}
	return at
}

// limit is the line of whatever follows the list: the next key, or the document's end.
func (l *layout) limit() int {
	switch {
	case l.next != nil:
		return l.next.Line - 1
	case l.end > 0:
		return l.end
	}
	i := l.root.Line
	for l.line(i) != "" && !documentEnd.MatchString(l.line(i)) {
		i++
	}
	return i
}

// dashLine is the line of a block item's dash.
func (l *layout) dashLine(i int) int {
	line := l.list.Content[i].Line - 1
	for line > l.key.Line && !dashShape.MatchString(l.line(line)) {
		line--
	}
	return line
}

// span is the lines of a block item, less the blank lines and outer comments after it.
func (l *layout) span(i int) (first, end int) {
	first = l.dashLine(i)
	end = l.limit()
	if i+1 < len(l.list.Content) {
		end = l.dashLine(i + 1)
	}
	depth := strings.IndexByte(l.line(first), '-')
	for ; end > first+1; end-- {
		line := l.line(end - 1)
		if hash := strings.IndexByte(line, '#'); !blank(line) && (hash < 0 || hash > depth || !blank(line[:hash])) {
			break
		}
	}
	return first, end
}

// flowToken matches a bracket, a comment, or an indicator with the quoted text that it opens.
var flowToken = regexp.MustCompile(`[{\[,:](?:(?:\s+#.*\n)*\s*(?:"(?:[^"\\]|\\[\s\S])*"|'(?:[^']|'')*'))?|[}\]]|\s#.*`)

// flowEnd is the offset after a flow item, which ends in a bracket unless it is a single value.
func (l *layout) flowEnd(item *yaml.Node) int {
	at := l.offset(item)
	if item.Kind == yaml.ScalarNode {
		return min(at+len(cmp.Or(quotedText.FindString(l.text[at:]), item.Value)), len(l.text))
	}
	for depth := 0; ; {
		token := flowToken.FindStringIndex(l.text[at:])
		if token == nil {
			return len(l.text)
		}
		sign := l.text[at+token[0]]
		at += token[1]
		switch sign {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth <= 0 {
				return at
			}
		}
	}
}
