package manifest

import (
	"gopkg.in/yaml.v3"

	"gatehouse/internal/yamldoc"
	"gatehouse/policy"
)

const (
	// maxExpanded bounds a manifest with its aliases written out, counting
	// nodeWeight for each value on top of its text.
	maxExpanded = 16 << 20
	nodeWeight  = 16
)

// document parses one file. The result is absent if the file cannot be read safely.
func (l *loader) document(name string, data []byte) value {
	root := value{loader: l, file: name, key: "the file", line: 1}
	docs, err := yamldoc.Parse(data)
	switch {
	case err != nil:
		line, problem := yamldoc.Explain(data, err)
		root.line = line
		root.fail("%s", problem)
	case len(docs) == 0:
		root.fail("the file is empty; finish saving it, or start one with `gatehouse init`")
	case len(docs) > 1:
		root.line = docs[1].Line
		root.fail("a second YAML document starts here and would be ignored; remove the --- and join the two")
	default:
		safe := l.checkExpansion(name, docs[0])
		if safe {
			root.node = docs[0].Content[0]
		}
	}
	return root
}

// checkExpansion reports whether a document is small enough to walk with its aliases followed, and adds a
// problem if it is not. It follows no alias itself. It also checks the keys of each mapping.
func (l *loader) checkExpansion(file string, root *yaml.Node) bool {
	sizes := map[*yaml.Node]int{} // of the anchored nodes that have ended
	var walk func(n *yaml.Node) bool
	walk = func(n *yaml.Node) bool {
		at := policy.Place{File: file, Line: n.Line}
		start := l.expanded
		size, ended := sizes[n.Alias]
		if n.Kind == yaml.AliasNode && !ended {
			l.problems.add(at, "the alias *%s is inside its own anchor; write the value out", n.Value)
			return false
		}
		l.expanded += size + nodeWeight + len(n.Value)
		if l.expanded > maxExpanded {
			l.problems.add(
				at,
				"with its aliases written out, the manifest is over %d MiB or a million values; use fewer nested aliases and long lists",
				maxExpanded>>20,
			)
			return false
		}
		if n.Kind == yaml.MappingNode {
			l.checkKeys(file, n)
		}
		for _, child := range n.Content {
			if !walk(child) {
				return false
			}
		}
		if n.Anchor != "" {
			sizes[n] = l.expanded - start
		}
		return true
	}
	return walk(root)
}

// checkKeys reports a mapping's keys that are not text, or are given twice.
func (l *loader) checkKeys(file string, mapping *yaml.Node) {
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := yamldoc.Resolve(mapping.Content[i])
		at := policy.Place{File: file, Line: mapping.Content[i].Line}
		if key.Kind != yaml.ScalarNode {
			l.problems.add(at, "a key must be plain text; quote a value that starts with { or [")
		} else if first, seen := lines[key.Value]; seen {
			l.problems.add(at, "%q is already given on line %d; join the two, since only one would count", key.Value, first)
		} else {
			lines[key.Value] = at.Line
		}
	}
}
