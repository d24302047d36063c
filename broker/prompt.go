package broker

import (
	"context"
	"fmt"
	"slices"

	"gatehouse/broker/approval"
	"gatehouse/policy"
)

// A Prompt asks the person at a client to open the page where they decide on its held calls. It only points the way:
// whatever the client answers, nothing is approved or denied by it.
type Prompt struct {
	// URL holds no secret and signs nobody in (MCP 2026-07-28, Elicitation, "Safe URL Handling").
	URL string
	// Message has no words that a model or a downstream chose, other than an action's name.
	Message string
	// awaited holds the ids of the requests that the link covers and the client waits for.
	awaited []string
}

// ClaimPrompt returns the prompt to show a caller who is about to wait for these requests, or nil if there is none to show.
// The requests that its link covers are never prompted for again, so it must be called only for a client that can show one.
// Since a wait does not depend on a prompt, any failure here only means that there is none.
func (b *Broker) ClaimPrompt(ctx context.Context, caller *policy.Caller, ids []string) *Prompt {
	queue := b.Inbox.Queue
	// A wait that is going to be refused must not use up the prompt.
	if caller.Unattended() || !queue.MayWatch(caller) {
		return nil
	}
	_, all, err := b.findEachOwn(ctx, caller, ids)
	if err != nil {
		return nil // The wait meets the same error, and reports it.
	}
	theirs := slices.DeleteFunc(all, func(a *awaited) bool { return a.request == nil || !a.request.WaitsForRequester() })
	i := slices.IndexFunc(theirs, func(a *awaited) bool { return !a.request.Prompted })
	if i < 0 {
		return nil
	}
	r := theirs[i].request
	claimed, err := queue.ClaimPrompt(ctx, r.Batch())
	if err != nil && ctx.Err() == nil {
		b.Log.Error().Err(err).Str("execution_id", r.ID).Msg("could not note that a client is asked to open an approval link")
	}
	if !claimed {
		return nil
	}
	prompt := b.promptFor(r)
	for _, a := range theirs {
		if a.request.Batch() == r.Batch() {
			prompt.awaited = append(prompt.awaited, a.request.ID)
		}
	}
	return prompt
}

// promptFor words the prompt for a request. It has the link of the request's batch if that has several pending.
func (b *Broker) promptFor(r *approval.Request) *Prompt {
	prompt := &Prompt{
		URL:     b.Inbox.URL(r),
		Message: r.Action + " is waiting for your approval. Open this page to read the exact call, and approve or deny it.",
	}
	pending := b.Inbox.Queue.PendingIn(r.Batch())
	if len(pending) > 1 {
		prompt.URL = b.Inbox.BatchURL(r.Batch())
	}
	theirs := slices.DeleteFunc(pending, func(other *approval.Request) bool { return !other.WaitsForRequester() })
	if len(theirs) > 1 {
		prompt.Message = fmt.Sprintf(
			"%d calls are waiting for your approval. Open this page to read them, and approve or deny them.",
			len(theirs),
		)
	}
	return prompt
}

// PromptDone reports whether the person has nothing left to do on the requests that the client waited for when it was prompted.
func (b *Broker) PromptDone(ctx context.Context, prompt *Prompt) bool {
	for _, id := range prompt.awaited {
		r, err := b.Inbox.Queue.Get(ctx, id)
		if err != nil || r.WaitsForRequester() {
			return false
		}
	}
	return true
}
