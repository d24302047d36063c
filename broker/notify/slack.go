package notify

import (
	"fmt"
	"strings"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/visible"
)

const (
	// maxSection is Slack's limit on a section's text, and maxValue keeps a section's several values within it.
	maxSection = 3000
	maxValue   = 300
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

// slackMessage returns the body of a notice for Slack. It puts all that others wrote in plain_text
// objects, where Slack reads no markup, mention or link. Only our own words and link are mrkdwn.
func slackMessage(call heldCall, arguments []string) []byte {
	headline := "A call is waiting for approval"
	label := "See it in Gatehouse"
	switch call.Status {
	case callstatus.Pending:
		label = "Review it in Gatehouse"
	case callstatus.Running:
		headline = "A held call was approved, and is running"
	default:
		headline = "A held call has ended: " + string(call.Status)
	}
	blocks := []slackSection{markupSection("*" + headline + "*"), plainSection(slackFacts(call))}
	for _, section := range arguments {
		blocks = append(blocks, plainSection(section))
	}
	link := "<" + slackValue(call.URL, maxSection) + "|" + label + ">"
	return rawjson.Marshal(struct {
		// Text is what a phone's notification shows.
		Text        string         `json:"text"`
		Blocks      []slackSection `json:"blocks"`
		UnfurlLinks bool           `json:"unfurl_links"`
		UnfurlMedia bool           `json:"unfurl_media"`
	}{Text: headline + ". " + link, Blocks: append(blocks, markupSection(link))})
}

// slackFacts lists what is known of the call, one fact to a line.
func slackFacts(call heldCall) string {
	var lines []string
	add := func(name, value string) {
		if value != "" {
			lines = append(lines, name+": "+slackValue(value, maxValue))
		}
	}
	add("Action", fmt.Sprintf("%s (%s)", call.Action, call.Risk))
	add("Project", call.Project)
	add("Asked by", call.Caller)
	add("Through", call.Client)
	add("Runs as", call.Account.Label)
	if call.Status == callstatus.Pending {
		var needs []string
		for _, d := range call.Needs {
			if len(d.Approvers) > 0 {
				needs = append(needs, fmt.Sprintf("%d of %s", d.Needed, strings.Join(d.Approvers, ", ")))
			}
		}
		add("Needs", strings.Join(needs, "; "))
		add("Expires", call.Expires.Format("2 Jan 2006, 15:04 UTC"))
	}
	add("Approved by", strings.Join(call.ApprovedBy, ", "))
	add("Denied by", call.DeniedBy)
	return strings.Join(lines, "\n")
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
