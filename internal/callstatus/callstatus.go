// Package callstatus has the words that say where a call stands: in a result, in an approval
// request and in the audit log. They are stored and sent to clients, so their text never changes.
//
// The package must not know how a call moves from one status to the next.
package callstatus

import "strings"

// A Status says how a call ended, or what it is waiting for.
type Status string

const (
	// OK means that the call was sent, and succeeded.
	OK Status = "ok"
	// Error means that the call failed, at the downstream or before it could be sent.
	Error Status = "error"
	// Unknown means that the call may have reached the downstream, and no outcome came back.
	Unknown Status = "unknown"
	// Denied means that the call was refused, by Gatehouse or by an approver.
	Denied Status = "denied"
	// PendingApproval is the status of a held call in its result and in the audit log.
	PendingApproval Status = "pending_approval"
	// Pending is the status of a held call in its approval request.
	Pending Status = "pending"
	// Running means that the call was let through, and has not ended yet.
	Running Status = "running"
	// Expired means that nobody decided on a held call in time.
	Expired Status = "expired"
	// Cancelled means that a held call was withdrawn, or that what it was held under has changed.
	Cancelled Status = "cancelled"
	// Repeat marks the audit record of a call that was answered from an earlier, equal request.
	Repeat Status = "repeat"
)

// Ended reports whether the status is final. The empty status is not: it is what the audit log
// stores for a call that is about to be sent.
func (s Status) Ended() bool {
	return s != "" && s != PendingApproval && s != Pending && s != Running
}

// OfResults returns the statuses that the result of a call can have. A result reports a request
// that expired or was cancelled as Denied, and one that is running as PendingApproval.
func OfResults() []Status {
	return []Status{OK, Error, Unknown, Denied, PendingApproval}
}

// OfApprovals returns the statuses that an approval request can have.
func OfApprovals() []Status {
	return []Status{Pending, Running, OK, Error, Unknown, Denied, Expired, Cancelled}
}

// OfRecords returns the statuses that a call can have in the audit log.
func OfRecords() []Status {
	return []Status{OK, Error, Denied, PendingApproval, Running, Unknown, Expired, Cancelled, Repeat}
}

// Join lists statuses for a message, with commas between them.
func Join(statuses []Status) string {
	words := make([]string, len(statuses))
	for i, status := range statuses {
		words[i] = string(status)
	}
	return strings.Join(words, ", ")
}
