package pass

import (
	"io"
	"strings"

	"gatehouse/internal/mask"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
)

// maxShown is how many bytes of a fixed argument are kept to be shown.
const maxShown = 300

// A Fixed is a top-level argument that every call under a pass must have with one value.
type Fixed struct {
	// Name is a digest, as Value is, since the caller chose both and the pass is not sealed.
	Name  string `json:"name"`
	Value string `json:"value"`
	// Shown is a JSON object that holds the argument, masked and shortened as in the audit log.
	Shown string `json:"shown"`
}

// Fix fixes an argument, which must be among args, to the value that it has there.
func Fix(key *seal.Key, args rawjson.Node, name string, secrets mask.Finder) Fixed {
	shown, _ := mask.Arguments(rawjson.Object{{Name: name, Value: args.Get(name).Raw()}}.JSON(), maxShown, secrets)
	fixed := Fixed{Name: nameDigest(key, name), Shown: string(shown)}
	fixed.Value = valueDigest(key, args, fixed.Name)
	return fixed
}

// Fits reports whether a call's arguments have every value that the pass fixes.
func (p *Pass) Fits(key *seal.Key, args rawjson.Node) bool {
	for _, fixed := range p.Fixed {
		if valueDigest(key, args, fixed.Name) != fixed.Value {
			return false
		}
	}
	return true
}

// nameDigest ignores letter case, as some servers' JSON readers do. So "Repo" cannot be slipped in beside a fixed "repo".
func nameDigest(key *seal.Key, name string) string {
	return key.Digest("pass argument", []byte(strings.ToLower(strings.ToUpper(name))))
}

// valueDigest covers the exact name and the value of every argument whose name has this digest.
func valueDigest(key *seal.Key, args rawjson.Node, name string) string {
	return key.DigestWritten("pass value", func(digest io.Writer) {
		for exactName, value := range args.Members() {
			if nameDigest(key, exactName) == name {
				// A digest takes every write.
				_, _ = digest.Write(rawjson.String(exactName))
				_ = value.WriteCanonical(digest)
			}
		}
	})
}
