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
func (r *Rules) HasHold(slug, digest string) bool { return r.ruleOfHold(slug, digest) != nil }

// HoldRecalls reports whether a step of a trail would make the hold with this digest apply at a connector.
func (r *Rules) HoldRecalls(slug, digest string, s Step) bool {
	rule := r.ruleOfHold(slug, digest)
	return rule != nil && rule.ReadsTrail() && rule.countsStep(slug, s)
}

// ruleOfHold returns the rule that makes a hold at a connector, or nil.
func (r *Rules) ruleOfHold(slug, digest string) *Rule {
	c := r.connectors[slug]
	if c == nil {
		return nil
	}
	steps := append(r.defaultSteps(c, Read), r.defaultSteps(c, Write)...)
	addSteps := func(source Source, rules []Rule) {
		for i := range rules {
			steps = append(steps, r.step(c, source, &rules[i]))
		}
	}
	addSteps(SourceProject, r.project.Rules)
	addSteps(SourceConnector, c.Rules)
	for _, set := range c.PolicySets {
		addSteps(SourcePolicySet, set)
	}
	for _, s := range steps {
		if len(s.holds) > 0 && s.holds[0].Digest == digest {
			return s.rule
		}
	}
	return nil
}
