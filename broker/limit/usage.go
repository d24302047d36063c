package limit

import (
	"math/bits"
	"slices"
	"time"

	"gatehouse/policy"
)

const (
	// exactUpTo is how many calls a usage keeps apart, each with its own time.
	exactUpTo = 128
	// Past that, calls are grouped by spans of at most 1/groupsPerAge of their age, or of Shortest.
	groupsPerAge = 32
)

// A usage is the stored record of the calls under one key.
type usage struct {
	// Keep is how long calls are kept. It never shrinks, so that shortening a period for a while forgets no call.
	Keep time.Duration `json:"keep"`
	// Groups is in order of time.
	Groups []group `json:"groups"`
}

// A group is Calls calls, which all count from the latest one's time, in Unix milliseconds.
type group struct {
	At    int64 `json:"at"`
	Calls int   `json:"calls"`
	// Sum is what they took from a budget that adds up an argument.
	Sum policy.Amount `json:"sum,omitzero"`
}

// room returns how many more calls fit in a rate now. If none does, it also returns how long until one will.
func (u *usage) room(r Rate, now time.Time) (left int, wait time.Duration) {
	left = r.Count
	for _, g := range slices.Backward(u.Groups) {
		counts := time.UnixMilli(g.At).Add(r.Period).Sub(now)
		if counts <= 0 {
			break
		}
		left -= g.Calls
		if left <= 0 {
			return 0, counts
		}
	}
	return left, 0
}

// since adds up the calls that count from later than a time.
func (u *usage) since(start time.Time) (calls int, sum policy.Amount) {
	for _, g := range slices.Backward(u.Groups) {
		if !time.UnixMilli(g.At).After(start) {
			break
		}
		calls += g.Calls
		sum = sum.Plus(g.Sum)
	}
	return calls, sum
}

// keptUntil returns when the last of the calls may be forgotten.
func (u *usage) keptUntil() time.Time {
	if len(u.Groups) == 0 {
		return time.Time{}
	}
	return time.UnixMilli(u.Groups[len(u.Groups)-1].At).Add(u.Keep)
}

// add counts a call for an amount, and returns the time from which it counts.
func (u *usage) add(now time.Time, amount policy.Amount) int64 {
	oldest := now.Add(-u.Keep).UnixMilli()
	u.Groups = slices.DeleteFunc(u.Groups, func(g group) bool { return g.At <= oldest })
	at := now.UnixMilli() + 1 // rounded up, so that it never stops counting early
	if len(u.Groups) > 0 {
		at = max(at, u.Groups[len(u.Groups)-1].At) // another replica's clock may be ahead
	}
	u.Groups = append(u.Groups, group{At: at, Calls: 1, Sum: amount})
	if len(u.Groups) > exactUpTo {
		u.regroup(at)
	}
	return at
}

// regroup joins the groups that share a span. A span's length is a power of two, so spans
// nest, and however often a call is regrouped it never counts from later than its span's end.
func (u *usage) regroup(now int64) {
	joined := u.Groups[:1]
	for _, g := range u.Groups[1:] {
		longest := max(now-g.At, Shortest.Milliseconds()) / groupsPerAge
		shift := bits.Len64(uint64(longest)) - 1
		last := &joined[len(joined)-1]
		if last.At>>shift == g.At>>shift {
			*last = group{At: g.At, Calls: last.Calls + g.Calls, Sum: last.Sum.Plus(g.Sum)}
		} else {
			joined = append(joined, g)
		}
	}
	u.Groups = joined
}

// remove takes back a call for which add returned at. Calls of one millisecond may be in several groups.
func (u *usage) remove(at int64, amount policy.Amount) {
	mayHaveIt := func(g group) bool {
		order := g.Sum.Compare(amount)
		return g.At >= at && (order == 0 || order > 0 && g.Calls > 1)
	}
	i := slices.IndexFunc(u.Groups, mayHaveIt)
	if i < 0 {
		return
	}
	u.Groups[i].Calls--
	u.Groups[i].Sum = u.Groups[i].Sum.Minus(amount)
	if u.Groups[i].Calls == 0 {
		u.Groups = slices.Delete(u.Groups, i, i+1)
	}
}
