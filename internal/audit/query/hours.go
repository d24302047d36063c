package query

import (
	"context"
	"fmt"
	"time"

	"gatehouse/internal/callstatus"
)

// An Hour counts the calls recorded in one hour of UTC, by their status now. A
// record of many rate-limited calls counts once.
type Hour struct {
	Start    time.Time
	ByStatus map[callstatus.Status]int
}

// Hours returns the last n hours, oldest first, the current one included. The
// filter's Since is ignored.
func (r *Reader) Hours(ctx context.Context, f Filter, n int) ([]Hour, error) {
	f.Since = time.Now().UTC().Truncate(time.Hour).Add(time.Duration(1-n) * time.Hour)
	hours := make([]Hour, n)
	for i := range hours {
		hours[i] = Hour{Start: f.Since.Add(time.Duration(i) * time.Hour), ByStatus: map[callstatus.Status]int{}}
	}
	index, err := openWithGaps(ctx, r.log)
	if err == nil {
		err = index.fillSince(ctx, f.Since.UnixMicro())
	}
	if err != nil {
		return nil, fmt.Errorf("count calls: %w", err)
	}
	q := newSearch(index, f)
	for _, s := range q.segments {
		if err := q.load(ctx, s, true); err != nil {
			return nil, fmt.Errorf("count calls: %w", err)
		}
		for row := range q.matchingRows(s) {
			hour := (row.time() - q.since) / time.Hour.Microseconds()
			status := s.status(row)
			if status != "" && hour < int64(n) { // An event has no status.
				hours[hour].ByStatus[status]++
			}
		}
		s.unload()
	}
	return hours, nil
}
