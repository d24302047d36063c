package verify

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/seal"
)

// A checker judges the lines of one chain. It reduces them to runs of consecutive
// records: an intact chain is one run, and the runs of any other show exactly
// what is missing or misplaced.
type checker struct {
	chain  string
	signer *chain.Signer
	report *Report
	// after is where the lines begin.
	after chain.Anchor
	// expected holds, by seq, the MACs that heads kept elsewhere give.
	expected map[int64][]string

	runs []run
	// unsigned holds the seqs of the lines whose MAC is wrong. Those records are
	// reported as edited, and not again as removed.
	unsigned   map[int64]bool
	seq        int64 // of the last line, signed or not
	lastSigned chain.Line
}

// A run is the records from first to last, found in that order with none between.
type run struct {
	first, last int64
	executionID string // of its first record
}

// newChecker returns a checker of the lines after an anchor, which must include the heads.
func newChecker(key *seal.Key, id string, after chain.Anchor, heads []chain.Head, report *Report) *checker {
	c := &checker{
		chain:    id,
		signer:   chain.NewSigner(key, id),
		report:   report,
		after:    after,
		seq:      after.Seq,
		expected: map[int64][]string{},
		unsigned: map[int64]bool{},
	}
	for _, h := range heads {
		c.expected[h.Seq] = append(c.expected[h.Seq], h.MAC)
	}
	if slices.ContainsFunc(c.expected[after.Seq], func(mac string) bool { return mac != after.MAC }) {
		c.reportEdited(chain.Line{}, after.Seq)
	}
	return c
}

// take judges the next line, and reports whether it is correctly signed. It keeps the line until the next call.
func (c *checker) take(ln chain.Line) bool {
	if len(c.runs) > maxProblems || len(c.unsigned) > maxProblems {
		return false
	}
	if !c.signer.Signed(ln) {
		c.seq++ // The line's own seq cannot be trusted.
		c.unsigned[c.seq] = true
		c.reportEdited(ln, c.seq)
		return false
	}
	if len(c.runs) > 0 && ln.Seq == c.lastSigned.Seq+1 {
		c.runs[len(c.runs)-1].last = ln.Seq
		if string(ln.Prev()) != string(c.lastSigned.MAC()) {
			c.reportEdited(c.lastSigned, c.lastSigned.Seq)
		}
	} else {
		c.runs = append(c.runs, run{first: ln.Seq, last: ln.Seq, executionID: executionID(ln)})
	}
	if c.after.Seq > 0 && ln.Seq == c.after.Seq+1 && string(ln.Prev()) != c.after.MAC {
		c.reportEdited(chain.Line{}, c.after.Seq)
	}
	for _, mac := range c.expected[ln.Seq] {
		if mac != string(ln.MAC()) {
			c.reportEdited(ln, ln.Seq)
		}
	}
	c.seq = ln.Seq
	c.lastSigned = ln
	return true
}

// finish reports what the runs show, and returns the chain's head.
func (c *checker) finish() chain.Head {
	covered := c.after.Seq
	var distinct []run
	sorted := slices.SortedStableFunc(slices.Values(c.runs), func(a, b run) int { return cmp.Compare(a.first, b.first) })
	for _, r := range sorted {
		c.reportMissing(Removed, covered+1, r.first-1)
		if r.first <= covered {
			c.report.add(Problem{Fault: Repeated, Chain: c.chain, Seq: r.first, Through: min(r.last, covered), ExecutionID: r.executionID})
		} else {
			distinct = append(distinct, r)
		}
		covered = max(covered, r.last)
	}
	// Where records are repeated, there is no telling which of them is out of order.
	for i, r := range c.runs {
		if len(distinct) == len(c.runs) && r != distinct[i] {
			c.report.add(Problem{Fault: Moved, Chain: c.chain, Seq: r.first, Through: r.last, ExecutionID: r.executionID})
		}
	}
	expectedEnd := int64(1) // Every chain has its opening.
	for seq := range c.expected {
		expectedEnd = max(expectedEnd, seq)
	}
	c.reportMissing(Cut, covered+1, expectedEnd)

	if c.lastSigned.Seq == 0 {
		return chain.Head{Chain: c.chain, Seq: c.after.Seq, MAC: c.after.MAC}
	}
	return chain.Head{Chain: c.chain, Seq: c.lastSigned.Seq, MAC: string(c.lastSigned.MAC())}
}

// reportEdited reports the record with this seq. Its line is zero if it is not at hand.
func (c *checker) reportEdited(ln chain.Line, seq int64) {
	if len(c.report.Problems) < maxProblems {
		c.report.add(Problem{Fault: Edited, Chain: c.chain, Seq: seq, ExecutionID: executionID(ln)})
	}
}

// reportMissing reports the records from first to last, less those found edited.
func (c *checker) reportMissing(fault Fault, first, last int64) {
	for first <= last && c.unsigned[first] {
		first++
	}
	if first <= last {
		c.report.add(Problem{Fault: fault, Chain: c.chain, Seq: first, Through: last})
	}
}

// executionID returns "" if the line has none that can be read.
func executionID(ln chain.Line) string {
	var record struct {
		ID string `json:"execution_id"`
	}
	_ = json.Unmarshal(ln.Text, &record)
	return chain.Clip(record.ID)
}
