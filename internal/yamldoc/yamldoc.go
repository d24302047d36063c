// Package yamldoc parses YAML and words its syntax errors for whoever wrote
// the file. It knows nothing of what the documents mean.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// maxSearched is the largest file that is parsed over and over to find a fault's own line.
const maxSearched = 4 << 20

var (
	errorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	jsonNumber  = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)
)

// Parse returns the documents that are not empty.
func Parse(data []byte) ([]*yaml.Node, error) {
	var docs []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		doc := &yaml.Node{}
		switch err := decoder.Decode(doc); {
		case errors.Is(err, io.EOF):
			return docs, nil
		case err != nil:
			return nil, err
		case doc.Content[0].Tag != "!!null":
			docs = append(docs, doc)
		}
	}
}

// Resolve returns the node that an alias stands for, and any other as it is.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// IsJSONNumber reports whether a scalar is spelled as JSON spells a number, which 007 and 1_000 are not.
func IsJSONNumber(text string) bool { return jsonNumber.MatchString(text) }

// Explain returns the line at which Parse failed with err, and the cause with its mend.
func Explain(data []byte, err error) (line int, problem string) {
	found := errorPrefix.FindStringSubmatch(err.Error())
	text := ""
	cause := errorPrefix.ReplaceAllString(err.Error(), "")
	if len(data) <= maxSearched {
		line, text = failingLine(data, err)
	} else if found != nil {
		line, _ = strconv.Atoi(found[1])
	}
	return max(line, 1), fmt.Sprintf("this is not valid YAML (%s); %s", cause, syntaxMend(cause, text))
}

// failingLine finds the first line with which the file fails in this way. The
// parser itself names the start of the enclosing block, or no line at all.
func failingLine(data []byte, failure error) (int, string) {
	ends := []int{0}
	for line := range bytes.Lines(data) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	line := 1 + sort.Search(len(ends)-2, func(i int) bool {
		_, err := Parse(data[:ends[i+1]])
		return err != nil && err.Error() == failure.Error()
	})
	return line, string(data[ends[line-1]:ends[line]])
}

func syntaxMend(cause, line string) string {
	switch {
	case strings.Contains(cause, "unknown anchor") || strings.Contains(cause, "alphabetic or numeric"):
		return `quote a pattern that starts with a star ("*delete*"), or define the anchor above its use`
	case strings.Contains(cause, "UTF-") || strings.Contains(cause, "control characters"):
		return "save the file as plain UTF-8 text"
	case strings.Contains(cause, "escape"):
		return "put a value that holds backslashes in single quotes"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence"
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "indent with spaces, not tabs"
	default:
		return `check the indentation, brackets and quotes here and on the line above, retype any no-break space, and quote a value that holds ": " or starts with a sign`
	}
}
