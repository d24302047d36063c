package policy

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
)

// holdDigest returns the [Hold.Digest] for a rule that has been given its approvers and its count.
func holdDigest(source Source, rule *Rule, hold Hold) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %q %d", source, rule.Digest, hold.Approvers, hold.Needed))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// HasHold reports whether any rule that bears on a connector, or its default, still makes the hold with this digest.
func (r *Rules) HasHold(slug, digest string) bool {
	c := r.connectors[slug]
	if c == nil {
		return false
	}
	makesIt := func(s step) bool { return len(s.holds) > 0 && s.holds[0].Digest == digest }
	anyMakesIt := func(source Source, rules []Rule) bool {
		for i := range rules {
			if makesIt(r.step(c, source, &rules[i])) {
				return true
			}
		}
		return false
	}
	for _, set := range c.PolicySets {
		if anyMakesIt(SourcePolicySet, set) {
			return true
		}
	}
	return anyMakesIt(SourceProject, r.project.Rules) || anyMakesIt(SourceConnector, c.Rules) || makesIt(r.lastStep(c, Write))
}
