package web

import (
	"cmp"
	"errors"
	"hash/maphash"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
)

const (
	inboxPath  = "/approvals"
	passesPath = approvalsPath + "passes"

	// waitingAtOnce and endedAtOnce are the sizes of the sections' pages.
	waitingAtOnce = 100
	endedAtOnce   = 30
	// argumentsInRow is how many arguments a row shows, and argumentsCompared how many of a call's first ones are candidates.
	argumentsInRow    = 3
	argumentsCompared = 50
)

type inboxView struct {
	// Batches holds the clients that have several requests for the person to decide.
	Batches  []batchLink
	Sections []*inboxSection
	Passes   []inbox.Pass
}

// A batchLink leads to a batch's page. Its Approval is the oldest request there.
type batchLink struct {
	*inbox.Approval
	Count int
}

type inboxSection struct {
	ID, Heading string
	// Empty is what it says when it has no rows. Without that, it is left out.
	Empty  string
	Rows   []*requestRow
	Window window
}

// A requestRow is a request in a list.
type requestRow struct {
	*approval.Request
	Badge statusBadge
	// Arguments holds a little of the arguments that tell it from the other rows for its action.
	Arguments []briefArgument
}

type briefArgument struct {
	Name, Value string
	// hash is that of the whole value.
	hash uint64
}

// inbox covers every project, since an approver need not be a member of any.
func (p *Pages) inbox(v *visit) error {
	ctx := v.r.Context()
	person := v.session.Person
	query := v.r.URL.Query()
	var forYou, forOthers, underWay []*requestRow
	var decidable []*inbox.Approval
	inRuns := p.core.Inbox.InRunsOf(person)
	for _, a := range slices.Backward(p.core.Inbox.OpenApprovals(person)) {
		switch {
		case a.Status != callstatus.Pending:
			underWay = append(underWay, &requestRow{Request: a.Request, Badge: badgeOf(a.Request)})
		case inRuns[a.ID]:
			underWay = append(underWay, &requestRow{Request: a.Request, Badge: queuedBadge()})
		case a.CanDecide:
			decidable = append(decidable, a)
			forYou = append(forYou, &requestRow{Request: a.Request, Badge: statusBadge{Label: "Review", Tone: "warn"}})
		default:
			forOthers = append(forOthers, &requestRow{Request: a.Request, Badge: statusBadge{Label: "With others", Tone: "neutral"}})
		}
	}
	section := func(id, heading string, rows []*requestRow) *inboxSection {
		s := &inboxSection{ID: id, Heading: heading}
		s.Rows, s.Window = paginateBy(rows, query, id, waitingAtOnce)
		return s
	}
	view := inboxView{Batches: batchLinks(decidable), Sections: []*inboxSection{
		section("for-you", "Waiting for you", forYou),
		section("under-way", "Under way", underWay),
		section("for-others", "Waiting for others", forOthers),
		p.endedSection(v),
	}}
	view.Sections[0].Empty = "Nothing needs you. A call that a rule holds will appear here."

	var rows []*requestRow
	for _, s := range view.Sections {
		rows = append(rows, s.Rows...)
	}
	err := p.addTellingArguments(v, rows)
	if err == nil {
		view.Passes, err = p.core.Inbox.PassesFor(ctx, person)
	}
	if err != nil {
		return err
	}
	p.render(v, http.StatusOK, "inbox", view)
	return nil
}

// endedSection lists only as many of the ended requests as its page needs.
func (p *Pages) endedSection(v *visit) *inboxSection {
	query := v.r.URL.Query()
	s := &inboxSection{ID: "past", Heading: "In the last week"}
	from, _ := strconv.Atoi(query.Get(s.ID))
	from = min(max(from, 0), math.MaxInt32)
	ended, total := p.core.Inbox.EndedApprovals(v.session.Person, from+endedAtOnce)
	s.Window = windowOf(total, query, s.ID, endedAtOnce)
	for _, a := range ended[s.Window.First-1 : s.Window.Last] {
		s.Rows = append(s.Rows, &requestRow{Request: a.Request, Badge: badgeOf(a.Request)})
	}
	return s
}

// batchLinks returns a link for each client that has more than one of these requests.
func batchLinks(oldestFirst []*inbox.Approval) (links []batchLink) {
	places := map[approval.BatchID]int{}
	for _, a := range oldestFirst {
		batch := a.Batch()
		if _, seen := places[batch]; !seen {
			places[batch] = len(links)
			links = append(links, batchLink{Approval: a})
		}
		links[places[batch]].Count++
	}
	return slices.DeleteFunc(links, func(link batchLink) bool { return link.Count < 2 })
}

// addTellingArguments gives each row the few arguments whose values the fewest other rows for its action share.
func (p *Pages) addTellingArguments(v *visit, rows []*requestRow) error {
	type value struct {
		action, name string
		hash         uint64
	}
	seed := maphash.MakeSeed()
	sharers := map[value]int{}
	var requests []*approval.Request
	for _, row := range rows {
		requests = append(requests, row.Request)
	}
	err := p.core.Inbox.Peek(v.r.Context(), requests, func(i int, args jsontext.Value) {
		row := rows[i]
		for name, node := range rawjson.Checked(args).Members() {
			if len(row.Arguments) == argumentsCompared {
				break
			}
			arg := briefArgument{Name: cloneStart(name), Value: brief(node), hash: maphash.Bytes(seed, node.Raw())}
			row.Arguments = append(row.Arguments, arg)
			sharers[value{row.Action, arg.Name, arg.hash}]++
		}
	})
	for _, row := range rows {
		slices.SortStableFunc(row.Arguments, func(a, b briefArgument) int {
			return cmp.Compare(sharers[value{row.Action, a.Name, a.hash}], sharers[value{row.Action, b.Name, b.hash}])
		})
		row.Arguments = row.Arguments[:min(len(row.Arguments), argumentsInRow)]
	}
	return err
}

// revokePass takes a button whose value is a pass's id. A pass that has ended already needs no revoking.
func (p *Pages) revokePass(v *visit) error {
	err := p.core.Inbox.RevokePass(v.r.Context(), v.session.Person, v.field("revoke"))
	if err != nil && !errors.Is(err, errkind.ErrNotFound) {
		return err
	}
	return v.redirect(inboxPath)
}
