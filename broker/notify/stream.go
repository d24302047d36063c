package notify

import (
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/audit"
	"gatehouse/internal/rawjson"
	"gatehouse/policy/manifest"
)

const (
	// maxBatch bounds the records in one request, in bytes. Common servers refuse a body of over 100 kB.
	maxBatch = 64 << 10
	// followerPrefix starts the names of our cursors in the audit log.
	followerPrefix = "notify/"
)

// errLater leaves the audit log's cursor where it is.
var errLater = errors.New("not all were delivered")

type batch struct {
	Project string           `json:"project"`
	Records []jsontext.Value `json:"records"`
}

func (d *delivery) streamAudit(ctx context.Context) (bool, error) {
	if _, open, err := d.nextTurn(ctx); !open {
		return false, err
	}
	ours := func(e *audit.Entry) bool { return e.Project == d.project }
	post := func(entries []*audit.Entry) error { return d.postRecords(ctx, entries) }
	more, err := d.followers.Deliver(ctx, followerPrefix+d.key, ours, post)
	if errors.Is(err, errLater) {
		return false, nil
	}
	return more, err
}

// postRecords delivers the entries in as many turns as they need. Each turn notes
// how far it got, so a receiver that takes only a little at a time still gets all.
func (d *delivery) postRecords(ctx context.Context, entries []*audit.Entry) error {
	for {
		t, open, err := d.nextTurn(ctx)
		if err != nil {
			return err
		}
		next, last, sent := d.nextBatch(entries, t.Sent)
		if last == nil {
			return nil
		}
		if !open {
			return errLater
		}
		body := rawjson.Marshal(event[batch]{Type: "audit.records", Timestamp: last.Time.UTC(), Data: next})
		taken, err := d.take(ctx, t, func(t *turn) error {
			if f := d.post(ctx, d.opts.Guard, "msg_"+d.opts.Key.Digest("audit batch", body)[:32], body); f == nil {
				d.answered(t)
				t.Sent = sent
			} else if ctx.Err() == nil {
				d.failed(t, f)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if !taken {
			return errLater
		}
	}
}

// nextBatch returns the first entries that have not been sent, the last of those, and what will then have been sent.
func (d *delivery) nextBatch(entries []*audit.Entry, before map[string]int64) (b batch, last *audit.Entry, sent map[string]int64) {
	b.Project = d.project
	sent = map[string]int64{}
	size := 0
	for _, e := range entries {
		if e.Seq > before[e.Chain] {
			record := d.record(*e)
			size += len(record)
			if size > maxBatch && last != nil {
				break
			}
			b.Records = append(b.Records, record)
			last = e
		}
		sent[e.Chain] = max(e.Seq, before[e.Chain])
	}
	return b, last, sent
}

func (d *delivery) record(e audit.Entry) jsontext.Value {
	if !d.Arguments {
		e.Arguments = nil
	}
	return rawjson.Marshal(&e)
}

// dropCursors forgets the audit streams that m no longer has, which would hold back archiving for ever.
func (c *Courier) dropCursors(ctx context.Context, m *manifest.Manifest) error {
	prefix := followerPrefix + m.Project + "/"
	followers, err := c.followers.List(ctx, prefix)
	for _, follower := range followers {
		isItsStream := func(r *manifest.Receiver) bool {
			return r.Type == manifest.AuditStream && prefix+r.Name == follower.Name
		}
		if !slices.ContainsFunc(m.Notify, isItsStream) {
			err = errors.Join(err, c.followers.Remove(ctx, follower.Name))
		}
	}
	return err
}
