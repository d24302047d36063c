package pass

import (
	"encoding/base64"
	"hash"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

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

// Fix fixes some arguments, which must be among args, to the values that they have there.
func Fix(key *seal.Key, args rawjson.Node, names []string, secrets mask.Finder) (fixed []Fixed) {
	// They are masked together, since it may be another argument that shows one to be a secret.
	masked, _ := mask.Arguments(args.Raw(), mask.ArgumentRoom, secrets)
	for _, name := range names {
		shown := jsontext.Value(`{"…":"…"}`) // Masking may have changed the name, or left the argument out.
		if value := rawjson.Fields(masked).Get(name); value != nil {
			shown, _ = mask.Arguments(rawjson.Object{{Name: name, Value: value}}.JSON(), maxShown, secrets)
		}
		fixed = append(fixed, Fixed{Name: nameDigest(key, name), Shown: string(shown)})
	}
	for i, value := range valueDigests(key, args, fixed) {
		fixed[i].Value = value
	}
	return fixed
}

// Fits reports whether a call's arguments have every value that the pass fixes.
func (p *Pass) Fits(key *seal.Key, args rawjson.Node) bool {
	return slices.EqualFunc(p.Fixed, valueDigests(key, args, p.Fixed), func(fixed Fixed, value string) bool { return fixed.Value == value })
}

// nameDigest ignores letter case, as some servers' JSON readers do. So "Repo" cannot be slipped in beside a fixed "repo".
func nameDigest(key *seal.Key, name string) string {
	return key.Digest("pass argument", []byte(strings.ToLower(strings.ToUpper(name))))
}

// bodyArgument holds the body of a call to an HTTP API. Many servers read the body and the query as one set of parameters.
const bodyArgument = "body"

// valueDigests returns a digest for each fixed argument. That covers the exact name and the value of whatever a
// server could read in its place: any argument or member of the body whose name has the same digest. For the
// body itself, it also covers the arguments that are named like its members. It reads the arguments once.
func valueDigests(key *seal.Key, args rawjson.Node, fixed []Fixed) []string {
	if len(fixed) == 0 {
		return nil
	}
	byName := map[string]hash.Hash{}
	for _, argument := range fixed {
		byName[argument.Name] = key.MAC("pass value")
	}
	cover := func(digest hash.Hash, name string, value rawjson.Node) {
		if digest != nil { // A digest takes every write.
			_, _ = digest.Write(rawjson.String(name))
			_ = value.WriteCanonical(digest)
		}
	}
	wholeBody := byName[nameDigest(key, bodyArgument)]
	inBody := map[string]bool{}
	for name, value := range args.Get(bodyArgument).Members() {
		cover(byName[nameDigest(key, name)], bodyArgument+"."+name, value)
		if wholeBody != nil {
			inBody[name] = true
		}
	}
	for name, value := range args.Members() {
		cover(byName[nameDigest(key, name)], name, value)
		if inBody[name] {
			cover(wholeBody, name, value)
		}
	}
	digests := make([]string, len(fixed))
	for i, argument := range fixed {
		digests[i] = base64.RawURLEncoding.EncodeToString(byName[argument.Name].Sum(nil))
	}
	return digests
}
