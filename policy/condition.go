package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// outcome is what a condition or a rule says of a call. The zero value means
// that no value has been judged yet.
type outcome uint8

const (
	yes outcome = 1 << iota
	no
	// unsure is both at once, so that outcomes are merged with |.
	unsure = yes | no
)

func outcomeOf(matched bool) outcome {
	if matched {
		return yes
	}
	return no
}

// Condition is a test of one argument: a pattern, or else bounds.
type Condition struct {
	Arg    Path
	Match  *ValuePattern
	Bounds Bounds
	Negate bool
}

// Path leads to an argument, one key after another. It fans out over lists.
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
			if order := low.Compare(*high); order > 0 || (order == 0 && (low == b.GT || high == b.LT)) {
				return errors.New("no number lies within these bounds; swap them, or add negate: true to mean outside a range")
			}
		}
	}
	return nil
}

func (b Bounds) judge(text string) outcome {
	n, ok := ReadNumber(text)
	if !ok {
		return unsure
	}
	return outcomeOf((b.GT == nil || n.Compare(*b.GT) > 0) && (b.GTE == nil || n.Compare(*b.GTE) >= 0) &&
		(b.LT == nil || n.Compare(*b.LT) < 0) && (b.LTE == nil || n.Compare(*b.LTE) <= 0))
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

func (c *Condition) judge(args *arguments) outcome {
	all := args.judge(c)
	if c.Negate && all != unsure {
		return all ^ unsure
	}
	return all
}

// judgeValue is given the readings of the last text that was judged, which it keeps up to date.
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
		return 0 // with no number there is nothing to compare, so the default beside it decides
	case impliedValue:
		if c.Match != nil && (c.Match.judgeText(last.of("")) == yes || c.Match.judgeText(last.of(v.text)) == no) {
			return no
		}
	case textValue:
		if c.Match != nil {
			return c.Match.judgeText(last.of(v.text))
		}
		if strings.ContainsAny(v.text, "eE") {
			return unsure // many readers of text stop at the exponent, and take "5000000e-6" for five million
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
