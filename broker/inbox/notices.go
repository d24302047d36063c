package inbox

import (
	"context"
	"errors"

	"gatehouse/broker/approval"
	"gatehouse/broker/notify"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy/guardrail"
)

// postNotices posts notices of requests, and audit records, to the receivers that manifests name. It returns when ctx ends.
func (in *Inbox) postNotices(ctx context.Context, s store.Store, key *seal.Key) {
	poster := notify.New(notify.Options{
		Store:     s,
		Key:       key,
		Guard:     in.opts.Guard,
		Approvals: in.Queue,
		Audit:     in.opts.Audit,
		Projects:  in.opts.Projects.Manifests,
		Link:      in.URL,
		BatchLink: in.BatchURL,
		Log:       in.opts.Log,
		Arguments: in.noticeArguments,
	})
	poster.Run(ctx)
}

// noticeArguments returns a held call's arguments as they were masked when it was held.
// They cannot be masked as well later, when the account may have another credential or be gone.
func (in *Inbox) noticeArguments(ctx context.Context, r *approval.Request) (notify.Arguments, error) {
	held, err := in.readCall(ctx, r)
	if errors.Is(err, store.ErrNotFound) { // They were dropped, so the notice goes without them.
		return notify.Arguments{}, nil
	}
	if err != nil {
		return notify.Arguments{}, err
	}
	if held.Shown.JSON == "" { // Store format 1 does not have them.
		return notify.MaskArguments(held.Args, in.secretsOf(r)), nil
	}
	return held.Shown, nil
}

// secretsOf returns a finder for the credentials that a request's caller could have come by.
func (in *Inbox) secretsOf(r *approval.Request) *guardrail.Finder {
	return in.opts.Pool.SecretsInReach(in.opts.Projects.Named(r.Project), &r.Caller)
}

func (in *Inbox) receiversOf(r *approval.Request) []string {
	p := in.opts.Projects.Named(r.Project)
	if p == nil {
		return nil
	}
	return notify.Receivers(p.Manifest, r)
}
