// Package query reads the audit log. It must not know who may see which records: it is told that, in an [Access].
//
// A [Reader] answers people. It finds pages and counts through an [Index], and reads the chains from end to end
// for an export. [Followers] hand each record to a program, such as a webhook, and remember how far it has got.
// Nothing here checks that the records are as they were written. Package verify does that.
package query

import (
	"bytes"
	"cmp"
	"context"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
)

// A Reader reads what every process has written to a log's store. It keeps nothing
// between calls, and is safe for concurrent use.
type Reader struct {
	// log is this process's writer, which alone knows the calls that are still in flight here.
	log *audit.Log
}

// NewReader returns a reader of the log.
func NewReader(log *audit.Log) *Reader { return &Reader{log: log} }

// decodeEntry decodes a record of a chain, or returns nil if it is damaged.
func decodeEntry(text []byte, chainID string) *audit.Entry {
	e := &audit.Entry{Chain: chainID}
	if json.Unmarshal(text, e) != nil {
		return nil
	}
	return e
}

// lateOutcomes returns the late outcomes of the call with this execution id, oldest first.
func lateOutcomes(ctx context.Context, storage chain.Storage, id string) (outcomes []*audit.Entry, _ error) {
	copies, err := storage.LateOutcomes(ctx, id)
	for text := range bytes.Lines(copies) {
		outcome := decodeEntry(text, "")
		if outcome != nil {
			outcomes = append(outcomes, outcome)
		}
	}
	return outcomes, err
}

// applyOutcome gives a call an outcome. Who decided, and any edit, is kept from an earlier one.
func applyOutcome(call, outcome *audit.Entry) {
	call.Status = outcome.Status
	call.Reason = outcome.Reason
	call.DurationMS = outcome.DurationMS
	call.DeniedBy = cmp.Or(outcome.DeniedBy, call.DeniedBy)
	call.Note = cmp.Or(outcome.Note, call.Note)
	if outcome.EditedBy != "" {
		call.EditedBy = outcome.EditedBy
		call.EditedArguments = outcome.Arguments
		call.EditedDigest = outcome.ArgumentsDigest
	}
	if len(outcome.ApprovedBy) > 0 {
		call.ApprovedBy = outcome.ApprovedBy
		call.ApprovedAt = outcome.ApprovedAt
		call.Confirmed = outcome.Confirmed
	}
}
