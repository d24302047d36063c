package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An outcome says whether a call meets a condition: yes, no or unsure. The zero value means that no value has
// been judged yet.
type outcome uint8

const (
	yes outcome = 1 << iota
	no
	// unsure has the bits of both, so that | merges the outcomes of several values: they are unsure unless all agree.
	unsure = yes | no
)

func outcomeOf(matched bool) outcome {
	if matched {
		return yes
	}
	return no
}

// A Condition is a test of one argument: against Match if that is set, and otherwise against Bounds.
type Condition struct {
	Arg    Path
	Match  *ValuePattern
	Bounds Bounds
	Negate bool
}

// A Path leads to an argument, one key after another. Where it meets a list, it leads into every element.
type Path []string

var listSubscript = regexp.MustCompile(`\[(\d+|\*)\]`)

// ParsePath reads a dotted argument path.
func ParsePath(text string) (Path, error) {
	path := Path(strings.Split(strings.TrimSpace(text), "."))
	switch {
	case slices.Contains(path, ""):
		return nil, fmt.Errorf("%q has an empty step; write a dotted path such as guests.email", text)
	case path[0] == "$":
		return nil, fmt.Errorf("%q would never be found; start at the argument's name, without $", text)
	case slices.Contains(path, "*") || listSubscript.MatchString(text):
		return nil, fmt.Errorf(
			"%q would never be found; leave out * and [n], since a path such as guests.email covers every element of a list",
			text,
		)
	}
	return path, nil
}

// Bounds are the comparisons of a condition. A nil one is not made.
type Bounds struct{ GT, GTE, LT, LTE *Number }

// Check refuses bounds that no number lies within.
func (b Bounds) Check() error {
	for _, low := range []*Number{b.GT, b.GTE} {
		for _, high := range []*Number{b.LT, b.LTE} {
			if low == nil || high == nil {
				continue
			}
			order := low.Compare(*high)
			if order > 0 || (order == 0 && (low == b.GT || high == b.LT)) {
				return errors.New("no number lies within these bounds; swap them, or add negate: true to mean outside a range")
			}
		}
	}
	return nil
}

// judge says whether a text is a number within the bounds. It is unsure of one that is no number.
func (b Bounds) judge(text string) outcome {
	n, ok := ReadNumber(text)
	if !ok {
		return unsure
	}
	aboveLower := (b.GT == nil || n.Compare(*b.GT) > 0) && (b.GTE == nil || n.Compare(*b.GTE) >= 0)
	belowUpper := (b.LT == nil || n.Compare(*b.LT) < 0) && (b.LTE == nil || n.Compare(*b.LTE) <= 0)
	return outcomeOf(aboveLower && belowUpper)
}

// judgeAll is no if any condition is no, yes if all are yes, and otherwise unsure.
func judgeAll(conditions []Condition, args *arguments) outcome {
	all := yes
	for i := range conditions {
		one := conditions[i].judge(args)
		if one == no {
			return no
		}
		all |= one
	}
	return all
}

// judge says whether the arguments meet the condition. Negating an unsure condition leaves it unsure.
func (c *Condition) judge(args *arguments) outcome {
	all := args.judge(c)
	if c.Negate && all != unsure {
		return all ^ unsure // This swaps yes and no.
	}
	return all
}

// judgeValue judges one value, and ignores Negate. It is unsure of a value that the condition cannot be
// applied to, such as an object, or a missing number. It uses and updates last, which caches the readings of
// the latest text.
func (c *Condition) judgeValue(v leaf, last *readings) outcome {
	switch v.kind {
	case absentValue:
		if c.Match != nil {
			return no
		}
	case perhapsAbsentValue:
		if c.Match != nil {
			return no
		}
		return 0 // There is no number to compare, so the default that was found with it decides.
	case impliedValue:
		// See Implied. A pattern that matches the empty text is taken to match any.
		if c.Match != nil && (c.Match.judgeText(last.of("")) == yes || c.Match.judgeText(last.of(v.text)) == no) {
			return no
		}
	case textValue:
		if c.Match != nil {
			return c.Match.judgeText(last.of(v.text))
		}
		if strings.ContainsAny(v.text, "eE") {
			// Many parsers stop at the exponent of a number in a string, and take "5000000e-6" for five million.
			return unsure
		}
		return c.Bounds.judge(v.text)
	case numberValue:
		if c.Match != nil {
			return c.Match.judgeNumber(v.text)
		}
		return c.Bounds.judge(v.text)
	}
	return unsure
}
