package tools

import (
	"context"
	"errors"

	"gatehouse/internal/egress"
	"gatehouse/internal/memory"
)

// ResultWeight is how many bytes a call holds, at worst, for each byte of its downstream's reply: the
// buffer that the reply is read into, and the copies that blanking, guardrails or a note may make.
const ResultWeight = 3

// ReplyCost is what one of the target's replies takes of a memory lease.
func (t *Target) ReplyCost() memory.Cost {
	return memory.Cost{Limit: t.MaxResult, Weight: ResultWeight}
}

// TooLarge is the failure of a call whose reply is past the limit.
func (t *Target) TooLarge() error {
	return Fail(Withheld, "its reply is larger than the limit of %d bytes (--max-result); ask for less", t.MaxResult)
}

// Unread is the failure of a call whose reply was not read, because its memory lease refused it.
func Unread(fate Fate, refusal error) error {
	return Fail(fate, "there was no room for its reply (%w)", refusal)
}

// ReadBody reads the whole reply, within the result limit, once the context's memory lease has room for it.
func (t *Target) ReadBody(ctx context.Context, r Response) ([]byte, error) {
	body, err := t.ReplyCost().ReadAll(ctx, r.Body, r.ContentLength)
	switch {
	case errors.Is(err, egress.ErrTooLarge):
		return nil, t.TooLarge()
	case memory.Refused(err):
		return nil, Unread(Withheld, err)
	case err != nil:
		return nil, Broken(ctx, err)
	}
	return body, nil
}

// ReadVerdict is ReadBody for a protocol in which only the body says whether the call succeeded. If the body cannot be read,
// the call's fate is then Unsure, and not Withheld.
func (t *Target) ReadVerdict(ctx context.Context, r Response) ([]byte, error) {
	body, err := t.ReadBody(ctx, r)
	if failure, ok := errors.AsType[*Failure](err); ok && failure.Fate == Withheld {
		return nil, &Failure{Fate: Unsure, Err: failure.Err}
	}
	return body, err
}
