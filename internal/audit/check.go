package audit

import (
	"cmp"
	"slices"
)

// check judges the lines of one chain. It reduces them to runs of consecutive
// records: a sound chain is one run, and the runs of any other show exactly
// what is missing or misplaced.
type check struct {
	chain  string
	signer *signer
	report *Report
	after  anchor             // where the lines begin
	noted  map[int64][]string // by seq, the macs that heads give

	runs []run
	// unsound holds the places of lines that failed their mac. Those records are
	// reported as edited, and not again as removed.
	unsound map[int64]bool
	at      int64 // the place of the last line
	last    line  // the last sound line
	head    Head
}

type run struct {
	first, last int64
	executionID string // of its first record
}

func (l *Log) newCheck(chain string, after anchor, heads []Head, report *Report) *check {
	c := &check{
		chain:   chain,
		signer:  newSigner(l.key, chain),
		report:  report,
		after:   after,
		at:      after.Seq,
		noted:   map[int64][]string{},
		unsound: map[int64]bool{},
	}
	for _, h := range heads {
		c.noted[h.Seq] = append(c.noted[h.Seq], h.MAC)
	}
	if slices.ContainsFunc(c.noted[after.Seq], func(mac string) bool { return mac != after.MAC }) {
		c.edited(line{}, after.Seq)
	}
	return c
}

// take judges the next line, and reports whether it is sound.
func (c *check) take(ln line) bool {
	if len(c.runs) > maxProblems || len(c.unsound) > maxProblems {
		return false
	}
	if !c.signer.signed(ln) {
		c.at++ // its own seq cannot be trusted
		c.unsound[c.at] = true
		c.edited(ln, c.at)
		return false
	}
	if len(c.runs) > 0 && ln.seq == c.last.seq+1 {
		c.runs[len(c.runs)-1].last = ln.seq
		if string(ln.prev()) != string(c.last.mac()) {
			c.edited(c.last, c.last.seq)
		}
	} else {
		c.runs = append(c.runs, run{first: ln.seq, last: ln.seq, executionID: ln.executionID()})
	}
	if c.after.Seq > 0 && ln.seq == c.after.Seq+1 && string(ln.prev()) != c.after.MAC {
		c.edited(line{}, c.after.Seq)
	}
	for _, mac := range c.noted[ln.seq] {
		if mac != string(ln.mac()) {
			c.edited(ln, ln.seq)
		}
	}
	c.at = ln.seq
	c.last = ln
	return true
}

func (c *check) edited(ln line, seq int64) {
	if len(c.report.Problems) < maxProblems {
		c.report.add(Problem{Fault: Edited, Chain: c.chain, Seq: seq, ExecutionID: ln.executionID()})
	}
}

// finish reports what the runs show, and notes the chain's head.
func (c *check) finish() {
	c.head = Head{Chain: c.chain, Seq: c.after.Seq, MAC: c.after.MAC}
	if c.last.seq != 0 {
		c.head.Seq = c.last.seq
		c.head.MAC = string(c.last.mac())
	}
	covered := c.after.Seq
	var distinct []run
	sorted := slices.SortedStableFunc(slices.Values(c.runs), func(a, b run) int { return cmp.Compare(a.first, b.first) })
	for _, r := range sorted {
		c.missing(Removed, covered+1, r.first-1)
		if r.first <= covered {
			c.report.add(Problem{Fault: Repeated, Chain: c.chain, Seq: r.first, Through: min(r.last, covered), ExecutionID: r.executionID})
		} else {
			distinct = append(distinct, r)
		}
		covered = max(covered, r.last)
	}
	for i, r := range c.runs {
		if len(distinct) == len(c.runs) && r != distinct[i] {
			c.report.add(Problem{Fault: Moved, Chain: c.chain, Seq: r.first, Through: r.last, ExecutionID: r.executionID})
		}
	}
	end := int64(1)
	for seq := range c.noted {
		end = max(end, seq)
	}
	c.missing(Cut, covered+1, end)
}

// missing reports the records from first to last, less those found edited.
func (c *check) missing(fault Fault, first, last int64) {
	for first <= last && c.unsound[first] {
		first++
	}
	if first <= last {
		c.report.add(Problem{Fault: fault, Chain: c.chain, Seq: first, Through: last})
	}
}
