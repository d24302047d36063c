package broker

import (
	"context"
	"fmt"
	"slices"

	"gatehouse/broker/approval"
	"gatehouse/internal/audit"
	"gatehouse/policy"
)

// This file binds a passkey's confirmation to the approvals that it is for.

// A PasskeyVerifier checks that a browser's answer confirms a subject, and returns the id of the person's passkey.
// An answer works once. Its errors are for that person.
type PasskeyVerifier func(ctx context.Context, person *policy.Caller, subject, answer string) (id string, _ error)

// PasskeySubject returns what a person's passkey must confirm for them to approve exactly these requests on these terms.
// It is "" if none of the requests needs a passkey.
func (b *Broker) PasskeySubject(ctx context.Context, person *policy.Caller, ids []string, terms Terms) (string, error) {
	parts := [][]byte{[]byte(terms.digest(b.Key))}
	needed := false
	for _, id := range slices.Sorted(slices.Values(ids)) {
		a, err := b.Inbox.Find(ctx, person, id)
		if err != nil {
			return "", err
		}
		needed = needed || a.NeedsPasskey()
		parts = append(parts, fmt.Appendf(nil, "%q %q %q", a.ID, a.Fingerprint, a.Part))
	}
	if !needed {
		return "", nil
	}
	return "approve " + b.Key.Digest("passkey subject", parts...), nil
}

// confirm checks the passkey's answer in the terms, if any of the requests needs one. It returns the terms to vote with.
func (b *Broker) confirm(ctx context.Context, person *policy.Caller, ids []string, terms Terms) (Terms, error) {
	subject, err := b.PasskeySubject(ctx, person, ids, terms)
	if err != nil || subject == "" {
		return terms, err
	}
	terms.passkey, err = b.VerifyPasskey(ctx, person, subject, terms.PasskeyAnswer)
	return terms, err
}

// recordVote writes an event for a vote on a request.
func (b *Broker) recordVote(r *approval.Request, vote approval.Vote) {
	detail := map[string]string{"execution_id": r.ID}
	if vote.Passkey != "" {
		detail["passkey"] = vote.Passkey
	}
	b.Audit.EventOrLog(audit.Event{Kind: audit.KindVote, Project: r.Project, Actor: vote.Name, Detail: detail})
}
