package query

import (
	"context"
	"strings"
	"time"
)

// A question is what a filter asks of one facet's summary: which of the members may have a match.
type question struct {
	facet facet
	ask   func(*summary) segmentSet
}

// questions returns what the search's filter asks, the cheapest first. Each must be true of every row that rowTest and matchingRows pass.
func (q *search) questions() (questions []question) {
	f := &q.filter
	add := func(asked bool, of facet, wanted func(word string) bool) {
		ask := func(s *summary) segmentSet {
			if of == byStatus || of == byDeciders {
				return s.withWord(wanted) | s.Unfinished
			}
			return s.withWord(wanted)
		}
		if asked {
			questions = append(questions, question{facet: of, ask: ask})
		}
	}
	now := q.index.snapshot.Time.Add(24 * time.Hour) // That is later than any record, even by another replica's clock.
	add(f.Status != "", byStatus, func(word string) bool { return word == string(f.Status) })
	add(f.Approver != "", byDeciders, f.matchesDeciders)
	add(f.Client != "", byClient, func(word string) bool { return SameName(f.Client, word) })
	add(f.Actions != nil, byAction, func(word string) bool { return len(f.periodsOf(word)) > 0 })
	add(f.Project != "" || f.Caller != "" || f.Visible != nil, byCaller, func(word string) bool {
		project, caller, _ := strings.Cut(word, wordStart)
		return (f.Project == "" || f.Project == project) && (f.Caller == "" || samePerson(f.Caller, caller)) &&
			(f.Visible == nil || f.Visible(project, caller, now))
	})
	add(f.Account != "", byAccount, func(word string) bool { return SameName(f.Account, word) })
	if id := f.id(); id != "" {
		questions = append(questions, question{facet: byID, ask: func(s *summary) segmentSet { return s.withID(checksum(id)) }})
	}
	return questions
}

// canSkip reports whether the summaries show that a segment has no match.
// It reads those of a group when it first comes to one of its members.
func (q *search) canSkip(ctx context.Context, s *segment) (bool, error) {
	if q.groupOf == nil {
		if err := q.findGroups(ctx); err != nil {
			return false, err
		}
	}
	group, isGrouped := q.groupOf[s.asMember()]
	if isGrouped && !q.asked[group] {
		q.asked[group] = true
		if err := q.askGroup(ctx, group); err != nil {
			return false, err
		}
	}
	return q.ruledOut[s.asMember()], nil
}

func (q *search) findGroups(ctx context.Context) error {
	q.groupOf = map[member]string{}
	q.asked = map[string]bool{}
	q.ruledOut = map[member]bool{}
	if len(q.index.segments) < 2 {
		return nil
	}
	groups, err := readGroups(ctx, q.index.storage)
	for name, listed := range groups {
		if listed == nil {
			continue
		}
		for _, m := range listed.Members {
			q.groupOf[m] = name
		}
	}
	return err
}

// askGroup rules out the members of a group that have no match. A damaged one stays, so that its page says so.
func (q *search) askGroup(ctx context.Context, group string) error {
	for _, question := range q.questions() {
		s, err := readSummary(ctx, q.index.storage, question.facet, group)
		if err != nil {
			return err
		}
		if s == nil {
			continue
		}
		possible := question.ask(s) | s.Damaged
		for i, m := range s.Members {
			if possible&(1<<i) == 0 {
				q.ruledOut[m] = true
			}
		}
		if possible == 0 {
			break
		}
	}
	return nil
}
