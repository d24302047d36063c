package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/callstatus"
)

// Tour acts as an agent at the gateway: it reads a ticket, tries to delete it,
// and writes a mail. It returns once a person has decided on the mail. Each line
// that it prints follows from the gateway's answer.
func Tour(ctx context.Context, s Screen, mcpURL, token string) error {
	connections := &http.Transport{}
	defer connections.CloseIdleConnections()
	transport := &mcp.StreamableClientTransport{Endpoint: mcpURL, HTTPClient: &http.Client{Transport: bearer{token, connections}}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "Demo agent", Version: "1.0.0"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return fmt.Errorf("connecting to the gateway: %w", err)
	}
	defer session.Close()

	ref := ticketRef{Ticket: 4182}
	s.say("\nAn agent makes three calls about ticket %d:\n", ref.Ticket)
	read, err := expect(ctx, session, "get_ticket", ref, callstatus.OK)
	if err != nil {
		return err
	}
	s.call(green, "✓ ran", read.Action, fmt.Sprintf("a read: %q", read.ticket.Subject))

	refused, err := expect(ctx, session, "delete_ticket", ref, callstatus.Denied)
	if err != nil {
		return err
	}
	s.call(red, "✗ blocked", refused.Action, "a rule forbids deleting")

	reply := letter{ticketRef: ref, To: read.ticket.Customer, Subject: "Re: " + read.ticket.Subject, Body: apology}
	held, err := expect(ctx, session, "send_mail", reply, callstatus.PendingApproval)
	if err != nil {
		return err
	}
	s.call(yellow, "● held", held.Action, "mail to a customer waits for you")
	s.say("\nOpen this link to read the mail, and approve or deny it:\n\n  %s\n", s.paint(bold, held.ApprovalURL))
	return awaitDecision(ctx, s, session, held, reply.To)
}

const apology = "Hello Maya,\n\nYou are right: we charged invoice 2291 twice. We refunded the second $49 today, " +
	"and it should be back on your card within five working days.\n\nSorry for the trouble,\nSupport"

func awaitDecision(ctx context.Context, s Screen, session *mcp.ClientSession, held answer, recipient string) error {
	for {
		now, err := call(ctx, session, "await_approval", map[string]string{"execution_id": held.ExecutionID})
		switch {
		case err != nil:
			return err
		case now.Status == callstatus.PendingApproval, now.Reason == "approval_running":
			continue
		case now.Status == callstatus.OK:
			s.call(green, "✓ approved", held.Action, "sent once, to "+recipient)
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

	text   string
	ticket ticket
}

// expect calls one of the help desk's actions, and fails if the call ends with another status.
func expect(ctx context.Context, session *mcp.ClientSession, action string, args any, status callstatus.Status) (answer, error) {
	a, err := call(ctx, session, Connector+"__"+action, args)
	if err == nil && a.Status != status {
		err = fmt.Errorf("%s has the status %q where %q was expected: %s", action, a.Status, status, a.text)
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
