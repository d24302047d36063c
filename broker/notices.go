package broker

import (
	"context"
	"errors"

	"gatehouse/broker/approval"
	"gatehouse/broker/notify"
	"gatehouse/internal/store"
)

// courier returns what posts this broker's notices and audit records.
func (b *Broker) courier(s store.Store) *notify.Courier {
	return notify.New(notify.Options{
		Store:     s,
		Key:       b.key,
		Guard:     b.opts.Guard,
		Approvals: b.approvals,
		Audit:     b.audit,
		Projects:  b.Projects,
		Link:      b.approvalURL,
		Log:       b.opts.Log,
		Arguments: b.noticeArguments,
	})
}

// noticeArguments returns a held call's arguments as they were masked when it was held,
// since the account may have another credential by now, or be gone.
func (b *Broker) noticeArguments(ctx context.Context, r *approval.Request) (notify.Arguments, error) {
	held, err := b.heldCall(ctx, r)
	if errors.Is(err, store.ErrNotFound) { // they were dropped, and the notice goes without them
		return notify.Arguments{}, nil
	}
	if err != nil {
		return notify.Arguments{}, err
	}
	if held.Shown.JSON != "" {
		return held.Shown, nil
	}
	// Version 1 held calls without that.
	return notify.MaskArguments(held.Args, b.secretsOfRequest(r)), nil
}

func (b *Broker) receiversOf(r *approval.Request) []string {
	p := b.project(r.Project)
	if p == nil {
		return nil
	}
	return notify.Receivers(p.Manifest, r)
}
