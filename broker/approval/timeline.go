package approval

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"
)

// A timeline holds requests in the order of a time that each is given. The zero value is empty.
// Requests mostly join at the end and leave at the start, and neither moves the others.
type timeline struct{ entries []timed }

type timed struct {
	at      int64
	request *Request
}

func compareTimed(a, b timed) int {
	return cmp.Or(cmp.Compare(a.at, b.at), strings.Compare(a.request.ID, b.request.ID))
}

// set adds a request under a time, or removes the one that was added under it.
func (t *timeline) set(at time.Time, r *Request, present bool) {
	entry := timed{at.UnixMicro(), r}
	i, found := slices.BinarySearchFunc(t.entries, entry, compareTimed)
	switch {
	case present && !found:
		t.entries = slices.Insert(t.entries, i, entry)
	case !present && found && i == 0:
		t.entries[0] = timed{}
		t.entries = t.entries[1:]
	case !present && found:
		t.entries = slices.Delete(t.entries, i, i+1)
	}
}

func (t *timeline) len() int { return len(t.entries) }

// oldest returns the first request that fits, or nil.
func (t *timeline) oldest(fits func(*Request) bool) *Request {
	for _, entry := range t.entries {
		if fits(entry.request) {
			return entry.request
		}
	}
	return nil
}

func (t *timeline) newestFirst() iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		for _, entry := range slices.Backward(t.entries) {
			if !yield(entry.request) {
				return
			}
		}
	}
}

// timelines holds a timeline for each key that has any request. None of them is empty.
type timelines[K comparable] map[K]*timeline

func (all timelines[K]) set(key K, at time.Time, r *Request, present bool) {
	t := all[key]
	if t == nil {
		t = new(timeline)
		all[key] = t
	}
	t.set(at, r, present)
	if t.len() == 0 {
		delete(all, key)
	}
}
