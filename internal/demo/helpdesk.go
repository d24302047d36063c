package demo

import (
	"context"
	"fmt"
	"net/http"
	"net/mail"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// HelpDesk returns an MCP server for tickets and mail, which admits only this
// bearer token. It keeps everything in memory, and its mail goes nowhere.
func HelpDesk(token string) http.Handler {
	d := &desk{tickets: firstTickets()}
	server := mcp.NewServer(&mcp.Implementation{Name: "helpdesk", Title: "Help desk", Version: "1.0.0"}, nil)
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true}
	writes := &mcp.ToolAnnotations{DestructiveHint: new(false)}
	destroys := &mcp.ToolAnnotations{DestructiveHint: new(true)}
	addTool(server, d, "list_tickets", "List the tickets, without their messages.", reads, d.list)
	addTool(server, d, "get_ticket", "Read a ticket with all its messages and notes.", reads, d.get)
	addTool(server, d, "add_note", "Add an internal note to a ticket. The customer does not see it.", writes, d.addNote)
	addTool(server, d, "send_mail", "Send a mail about a ticket, and file it there.", writes, d.sendMail)
	addTool(server, d, "close_ticket", "Mark a ticket as solved.", writes, d.closeTicket)
	addTool(server, d, "delete_ticket", "Delete a ticket and its messages for good.", destroys, d.deleteTicket)
	return requireToken(token, serve(server))
}

// A desk's methods run under its lock.
type desk struct {
	mu      sync.Mutex
	tickets []ticket
}

func addTool[In, Out any](s *mcp.Server, d *desk, name, description string, hints *mcp.ToolAnnotations, run func(In) (Out, error)) {
	tool := &mcp.Tool{Name: name, Description: description, Annotations: hints}
	mcp.AddTool(s, tool, func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		out, err := run(in)
		return nil, out, err
	})
}

type (
	ticketQuery struct {
		Status string `json:"status,omitempty" jsonschema:"open or solved; leave it out for all"`
	}
	ticketList struct {
		Tickets []ticket `json:"tickets"`
	}
	ticketRef struct {
		Ticket int `json:"ticket" jsonschema:"the ticket's number"`
	}
	note struct {
		ticketRef
		Text string `json:"text"`
	}
	letter struct {
		ticketRef
		To      string `json:"to" jsonschema:"the recipient's email address"`
		Subject string `json:"subject"`
		Body    string `json:"body" jsonschema:"plain text"`
	}
)

func (d *desk) list(q ticketQuery) (ticketList, error) {
	list := ticketList{Tickets: []ticket{}}
	for _, t := range d.tickets {
		t.Messages = nil
		if q.Status == "" || q.Status == t.Status {
			list.Tickets = append(list.Tickets, t)
		}
	}
	return list, nil
}

// update applies a change to a ticket, and returns the ticket as it then is.
func (d *desk) update(ref ticketRef, change func(*ticket)) (ticket, error) {
	i := slices.IndexFunc(d.tickets, func(t ticket) bool { return t.Number == ref.Ticket })
	if i < 0 {
		return ticket{}, fmt.Errorf("there is no ticket %d; list_tickets has the numbers", ref.Ticket)
	}
	change(&d.tickets[i])
	return d.tickets[i], nil
}

func (d *desk) get(ref ticketRef) (ticket, error) { return d.update(ref, func(*ticket) {}) }

func (d *desk) addNote(n note) (ticket, error) {
	return d.update(n.ticketRef, func(t *ticket) { t.Messages = append(t.Messages, message{Kind: "note", From: support, Text: n.Text}) })
}

func (d *desk) sendMail(l letter) (ticket, error) {
	if _, err := mail.ParseAddressList(l.To); err != nil {
		return ticket{}, fmt.Errorf("%q is not an email address", l.To)
	}
	return d.update(l.ticketRef, func(t *ticket) {
		t.Messages = append(t.Messages, message{Kind: "mail", From: support, To: l.To, Subject: l.Subject, Text: l.Body})
	})
}

func (d *desk) closeTicket(ref ticketRef) (ticket, error) {
	return d.update(ref, func(t *ticket) { t.Status = "solved" })
}

func (d *desk) deleteTicket(ref ticketRef) (ticket, error) {
	gone, err := d.get(ref)
	d.tickets = slices.DeleteFunc(d.tickets, func(t ticket) bool { return t.Number == ref.Ticket })
	return gone, err
}
