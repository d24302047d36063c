package verify

import (
	"fmt"
	"slices"

	"gatehouse/internal/audit/chain"
)

// maxProblems bounds a report, and the memory spent on a ruined chain.
const maxProblems = 1000

// Fault is a way in which the log differs from what was written.
type Fault string

// The faults. docs/reference/audit.md describes them.
const (
	Edited       Fault = "edited"
	Removed      Fault = "removed"
	Moved        Fault = "moved"
	Repeated     Fault = "repeated"
	Cut          Fault = "cut"
	ChainRemoved Fault = "chain_removed"
	Unregistered Fault = "unregistered"
	NotGiven     Fault = "not_given"
	HeadLost     Fault = "head_lost"
)

// Problem names a record, a run of records, or a whole chain (Seq is zero).
type Problem struct {
	Fault       Fault  `json:"fault"`
	Chain       string `json:"chain"`
	Seq         int64  `json:"seq,omitzero"`
	Through     int64  `json:"through,omitzero"` // the last of a run of several
	ExecutionID string `json:"execution_id,omitempty"`
}

// String says what is wrong in a sentence that is safe to print to a terminal.
func (p Problem) String() string {
	subject := fmt.Sprintf("chain %q", p.Chain)
	switch {
	case p.Through != 0:
		subject += fmt.Sprintf(", records %d to %d", p.Seq, p.Through)
	case p.Seq != 0:
		subject += fmt.Sprintf(", record %d", p.Seq)
	}
	if p.ExecutionID != "" {
		subject += fmt.Sprintf(" (execution %q)", p.ExecutionID)
	}
	return subject + ": " + map[Fault]string{
		Edited:       "not as it was written",
		Removed:      "removed",
		Moved:        "out of order",
		Repeated:     "stored more than once",
		Cut:          "cut off the end",
		ChainRemoved: "the whole chain was removed",
		Unregistered: "not a registered chain",
		NotGiven:     "in an archive that was not given",
		HeadLost:     "the head file was missing or not this store's when it began, so records may be gone from before it",
	}[p.Fault]
}

// Report is what a verification found. Its Heads can be given to a later one.
type Report struct {
	OK bool `json:"ok"`
	// Records counts all that is stored: calls, outcomes, events and openings.
	Records int64 `json:"records"`
	// Archived counts the records that have left the store.
	Archived int64        `json:"archived"`
	Heads    []chain.Head `json:"heads"`
	// Problems holds the first thousand.
	Problems []Problem `json:"problems"`
}

func (r *Report) add(p Problem) {
	if p.Through == p.Seq {
		p.Through = 0
	}
	if len(r.Problems) < maxProblems && !slices.Contains(r.Problems, p) {
		r.Problems = append(r.Problems, p)
	}
}
