package notify

import (
	"fmt"
	"slices"
	"strings"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/visible"
	"gatehouse/policy"
)

const (
	// maxSection is Slack's limit on a section's text, and maxValue keeps a section's several values within it.
	maxSection = 3000
	maxValue   = 300
	// maxListed is how many of a message's calls may each have a link, or their arguments shown.
	maxListed = 10
	// maxActions is how many actions a message names, and maxListedArguments the bytes that it gives to several calls' arguments.
	// They keep it as far under Slack's limit on a whole message as maxArgumentSections keeps that of one call.
	maxActions         = 5
	maxListedArguments = 5000
)

type slackText struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Emoji    *bool  `json:"emoji,omitzero"`
	Verbatim bool   `json:"verbatim,omitzero"`
}

type slackSection struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

// A slackMessage tells of one or more requests of a batch. People read it as news, so it gives each one's present status.
type slackMessage struct {
	requests []*approval.Request
	link     func(*approval.Request) string
	// waiting counts all the batch's pending requests. batchURL is empty if the message is not to link to them.
	waiting  int
	batchURL string
}

// body returns the message with the arguments of its first calls. It puts all that others wrote in plain_text
// objects, where Slack reads no markup, mention or link. Only our own words and links are mrkdwn.
func (m slackMessage) body(arguments []Arguments) []byte {
	headline := m.headline()
	blocks := []slackSection{markupSection("*" + headline + "*"), plainSection(m.actions()), plainSection(m.facts())}
	if len(m.requests) == 1 {
		blocks = []slackSection{blocks[0], plainSection(m.actions() + "\n" + m.facts())}
	}
	for _, section := range m.argumentSections(arguments) {
		blocks = append(blocks, plainSection(section))
	}
	links := m.links()
	for _, link := range links {
		blocks = append(blocks, markupSection(link))
	}
	return rawjson.Marshal(struct {
		// Text is what a phone's notification shows.
		Text        string         `json:"text"`
		Blocks      []slackSection `json:"blocks"`
		UnfurlLinks bool           `json:"unfurl_links"`
		UnfurlMedia bool           `json:"unfurl_media"`
	}{Text: headline + ". " + links[0], Blocks: blocks})
}

func (m slackMessage) headline() string {
	total := len(m.requests)
	pending := len(m.pending())
	status := m.requests[0].Status
	isOpen := func(r *approval.Request) bool { return !r.Status.Ended() }
	switch {
	case total == 1 && status == callstatus.Pending:
		return "A call is waiting for approval"
	case total == 1 && status == callstatus.Running:
		return "A held call was approved, and is running"
	case total == 1:
		return "A held call has ended: " + string(status)
	case pending == total:
		return fmt.Sprintf("%d calls are waiting for approval", total)
	case pending == 1:
		return fmt.Sprintf("1 of %d held calls is waiting for approval", total)
	case pending > 1:
		return fmt.Sprintf("%d of %d held calls are waiting for approval", pending, total)
	case slices.ContainsFunc(m.requests, isOpen):
		return fmt.Sprintf("%d held calls are no longer waiting", total)
	}
	return fmt.Sprintf("%d held calls have ended", total)
}

func (m slackMessage) pending() []*approval.Request {
	return slices.DeleteFunc(slices.Clone(m.requests), func(r *approval.Request) bool { return r.Status != callstatus.Pending })
}

// actions lists the calls' actions, one to a line, with the riskiest first so that they are never the ones left out.
func (m slackMessage) actions() string {
	name := func(r *approval.Request) []string { return []string{fmt.Sprintf("%s (%s)", r.Action, r.Risk)} }
	if len(m.requests) == 1 {
		return "Action: " + slackValue(name(m.requests[0])[0], maxValue)
	}
	var destructive, others []*approval.Request
	for _, r := range m.requests {
		if r.Risk == policy.Destructive {
			destructive = append(destructive, r)
		} else {
			others = append(others, r)
		}
	}
	names, counts := tally(append(destructive, others...), name)
	var lines []string
	unnamed := len(m.requests)
	for _, name := range names[:min(len(names), maxActions)] {
		lines = append(lines, fmt.Sprintf("%d × %s", counts[name], slackValue(name, maxValue)))
		unnamed -= counts[name]
	}
	if unnamed > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", unnamed))
	}
	return strings.Join(lines, "\n")
}

// facts lists what else is known of the calls, one fact to a line.
func (m slackMessage) facts() string {
	var lines []string
	add := func(name, separator string, values []string) {
		if len(values) > 0 {
			lines = append(lines, name+": "+slackValue(strings.Join(values, separator), maxValue))
		}
	}
	each := func(value func(*approval.Request) string) []string {
		values, _ := tally(m.requests, func(r *approval.Request) []string { return []string{value(r)} })
		return values
	}
	add("Project", ", ", each(func(r *approval.Request) string { return r.Project }))
	add("Asked by", ", ", each(func(r *approval.Request) string { return r.Caller.Name() }))
	add("Through", ", ", each(func(r *approval.Request) string { return r.Caller.Client }))
	add("Runs as", ", ", each(func(r *approval.Request) string { return r.Account.Label }))
	pending := m.pending()
	if len(m.requests) > 1 && len(pending) < len(m.requests) {
		statuses, counts := tally(m.requests, func(r *approval.Request) []string { return []string{string(r.Status)} })
		for i, status := range statuses {
			statuses[i] = fmt.Sprintf("%d %s", counts[status], status)
		}
		add("Status", ", ", statuses)
	}
	if len(pending) > 0 {
		needs, _ := tally(pending, stillNeeded)
		add("Needs", "; ", needs)
		soonest := slices.MinFunc(pending, func(a, b *approval.Request) int { return a.Expires.Compare(b.Expires) })
		name := "Expires"
		if len(pending) > 1 {
			name = "First expires"
		}
		add(name, "", []string{soonest.Expires.UTC().Format("2 Jan 2006, 15:04 UTC")})
	}
	approvers, _ := tally(m.requests, (*approval.Request).ApprovedBy)
	add("Approved by", ", ", approvers)
	add("Denied by", ", ", each(func(r *approval.Request) string { return r.DeniedBy }))
	return strings.Join(lines, "\n")
}

// stillNeeded describes each demand that names its approvers and has yet to be met.
func stillNeeded(r *approval.Request) (needs []string) {
	for i, demand := range r.Demands {
		if len(demand.Approvers) == 0 || r.Missing(i) == 0 {
			continue
		}
		people := r.StillToApprove(i)
		if len(people) == 0 {
			needs = append(needs, fmt.Sprintf("%d more, but nobody is left who can approve", r.Missing(i)))
		} else {
			needs = append(needs, fmt.Sprintf("%d of %s", r.Missing(i), strings.Join(people, ", ")))
		}
	}
	return needs
}

// tally returns the distinct values that requests have, other than "", in the order of their first appearance and with their counts.
func tally(requests []*approval.Request, valuesOf func(*approval.Request) []string) (values []string, counts map[string]int) {
	counts = map[string]int{}
	for _, r := range requests {
		for _, value := range valuesOf(r) {
			if value != "" && counts[value] == 0 {
				values = append(values, value)
			}
			counts[value]++
		}
	}
	return values, counts
}

// argumentSections shows the arguments of as many calls as fit. It cuts none shorter, which could hide the one that matters.
func (m slackMessage) argumentSections(arguments []Arguments) (sections []string) {
	if len(arguments) == 0 {
		return nil
	}
	if len(m.requests) == 1 {
		return arguments[0].Slack
	}
	room := maxListedArguments
	shown := 0
	for i, args := range arguments {
		title := fmt.Sprintf("Call %d: %s", i+1, slackValue(m.requests[i].Action, maxValue))
		size := len(title) + len(strings.Join(args.Slack, ""))
		if len(args.Slack) == 0 || size > room {
			continue
		}
		if size < maxSection && len(args.Slack) == 1 {
			sections = append(sections, title+"\n"+args.Slack[0])
		} else {
			sections = append(append(sections, title), args.Slack...)
		}
		room -= size
		shown++
	}
	if shown < len(m.requests) {
		sections = append(sections, fmt.Sprintf("Arguments are shown for %d of the %d calls.", shown, len(m.requests)))
	}
	return sections
}

// links returns the texts of the sections that link to Gatehouse, the main one first. There is at least one.
func (m slackMessage) links() (sections []string) {
	if len(m.requests) == 1 {
		label := "See it in Gatehouse"
		if m.requests[0].Status == callstatus.Pending {
			label = "Review it in Gatehouse"
		}
		sections = append(sections, slackLink(m.link(m.requests[0]), label))
	}
	if m.batchURL != "" {
		sections = append(sections, slackLink(m.batchURL, fmt.Sprintf("Review this client's waiting calls (%d) in Gatehouse", m.waiting)))
	}
	// The batch's page does not show the requests that have been decided.
	if len(m.requests) > 1 && len(m.pending()) < len(m.requests) {
		text := "See them in Gatehouse:"
		for i, r := range m.requests {
			link := " " + slackLink(m.link(r), fmt.Sprint(i+1))
			if i == maxListed || len(text)+len(link) > maxSection/2 {
				text += " …"
				break
			}
			text += link
		}
		sections = append(sections, text)
	}
	return sections
}

func slackLink(url, label string) string {
	return "<" + slackValue(url, maxSection-len(label)-len("<|>")) + "|" + label + ">"
}

func markupSection(text string) slackSection {
	return slackSection{Type: "section", Text: slackText{Type: "mrkdwn", Text: text, Verbatim: true}}
}

func plainSection(text string) slackSection {
	return slackSection{Type: "section", Text: slackText{Type: "plain_text", Text: text, Emoji: new(false)}}
}

// slackValue returns text on one line and in at most limit bytes, with hidden
// characters spelled out and Slack's three control characters escaped.
func slackValue(text string, limit int) string {
	parts := slackParts(text, limit-len("…"))
	if len(parts) > 1 {
		return parts[0] + "…"
	}
	return parts[0]
}

// slackParts escapes text as slackValue does, and splits it into parts of at most limit bytes.
// There is at least one part, and no escape is split between two.
func slackParts(text string, limit int) (parts []string) {
	var b strings.Builder
	for _, r := range visible.Text(text) {
		piece := string(r)
		switch r {
		case '&':
			piece = "&amp;"
		case '<':
			piece = "&lt;"
		case '>':
			piece = "&gt;"
		}
		if b.Len()+len(piece) > limit {
			parts = append(parts, b.String())
			b.Reset()
		}
		b.WriteString(piece)
	}
	return append(parts, b.String())
}
