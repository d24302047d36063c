package broker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"gatehouse/broker/approval"
)

// Some refusals come before a call can be recognised as a repeat: there is no room for it, its account or connector is
// out of order, or the store fails. They say to call again, which must not read as if an approved call had never run.

// maxEarlierRuns is how many requests a warning names.
const maxEarlierRuns = 3

// warnOfEarlierRun starts such a refusal with the approved calls that this one may be a repeat of. It does no I/O.
func (c *call) warnOfEarlierRun(result *Result) {
	saysToCallAgain := result.didNotRun() || result.Reason == ReasonAccountRequired
	if !saysToCallAgain || result.Replay || result.Body != nil || c.Again {
		return
	}
	why, saysNotRun := strings.CutPrefix(result.Text, "Not run: ")
	if !saysNotRun {
		return
	}
	earlier := c.earlierRuns()
	if len(earlier) == 0 {
		return
	}
	slices.SortFunc(earlier, func(a, b *approval.Request) int { return b.Created.Compare(a.Created) })
	var runs []string
	for _, request := range earlier[:min(len(earlier), maxEarlierRuns)] {
		runs = append(runs, fmt.Sprintf("execution_id %q, %s", request.ID, request.Status))
	}
	result.Text = fmt.Sprintf("Nothing was sent now, but your earlier call to %s was approved and may have taken effect (%s). "+
		"If this is the same call, do not send it again: await_approval gives its result. If it is another: %s",
		earlier[0].Action, strings.Join(runs, "; "), why)
}

// earlierRuns returns the caller's approved calls within the replay window that this one cannot be told apart from.
func (c *call) earlierRuns() []*approval.Request {
	p, err := c.broker.Projects.Open(c.caller, c.Project)
	if err != nil {
		return nil
	}
	var earlier []*approval.Request
	for _, connector := range p.Enabled {
		if c.connector != nil && c.connector.Slug != connector.Slug {
			continue
		}
		for _, request := range c.broker.Inbox.Queue.RanLately(approval.ScopeOf(c.caller, p.Project, connector.Slug)) {
			if request.RequestedBy(c.caller) && c.mayRepeat(request) {
				earlier = append(earlier, request)
			}
		}
	}
	return earlier
}

// mayRepeat compares the call with a request, by as much as is known of the call.
func (c *call) mayRepeat(request *approval.Request) bool {
	wasJudged := c.action != nil && c.account != nil && c.decision.Verdict != ""
	switch {
	case wasJudged:
		return request.IsFor(c.fingerprint())
	case c.action != nil:
		return request.Action == c.action.FullName
	}
	// A published name is the action's own, after a prefix and with other punctuation.
	_, name, _ := strings.Cut(request.Action, ".")
	called := cmp.Or(c.Tool, c.Action, c.name.Action)
	return strings.HasSuffix(lettersAndDigits(called), lettersAndDigits(name))
}

// lettersAndDigits returns a name in lower case, without its punctuation.
func lettersAndDigits(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
