package api

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
)

const (
	// tailPoll is how often a tail looks for new records.
	tailPoll = 250 * time.Millisecond
	// tailKeepAlive is how long a tail stays silent before it sends an empty line, so that a proxy keeps it open.
	tailKeepAlive = 20 * time.Second
)

// tail streams the latest entries, and then new ones until wait is over or the server stops.
func (a *API) tail(w http.ResponseWriter, r request) error {
	const forever = 1<<31 - 1
	filter, err := a.auditFilter(r, r.caller)
	if err != nil {
		return err
	}
	limit, err := r.intParam("limit", 0, 0, maxEntries)
	if err != nil {
		return err
	}
	seconds, err := r.intParam("wait", 0, forever, forever)
	if err != nil {
		return err
	}
	// Begun before the page is read, the tail may repeat an entry and cannot miss one.
	tail, err := a.entries.Tail(r.Context())
	if err != nil {
		return err
	}
	var latest query.Page
	if limit > 0 {
		if latest, err = a.entries.Page(r.Context(), filter, "", limit); err != nil {
			return err
		}
	}
	slices.Reverse(latest.Entries)
	wait, cancel := context.WithTimeout(a.waits, time.Duration(seconds)*time.Second)
	defer cancel()
	w.Header().Set("Content-Type", jsonlType)
	return a.stream(w, r, func(out io.Writer) error {
		return a.follow(wait, r, tail, latest.Entries, func(entries []*audit.Entry) error {
			if err := writeEntries(out, entries); err != nil {
				return err
			}
			return http.NewResponseController(w).Flush()
		})
	})
}

// follow sends entries and then the tail's, for as long as the caller may read them.
func (a *API) follow(wait context.Context, r request, tail *query.Tail, entries []*audit.Entry, send func([]*audit.Entry) error) error {
	var sent time.Time
	more := false
	for {
		if len(entries) > 0 || time.Since(sent) > tailKeepAlive {
			if err := send(entries); err != nil {
				return err
			}
			sent = time.Now()
		}
		if !more {
			select {
			case <-wait.Done():
			case <-r.Context().Done():
			case <-time.After(tailPoll):
			}
		}
		if wait.Err() != nil {
			return nil //nolint:nilerr // the wait is over
		}
		caller, err := r.reauthenticate()
		if err != nil {
			return err
		}
		filter, err := a.auditFilter(r, caller)
		if err != nil {
			return err
		}
		if entries, more, err = tail.Next(r.Context(), filter); err != nil {
			return err
		}
	}
}

// writeEntries writes entries as JSON Lines. With no entries it writes an empty line, which is the keep-alive.
func writeEntries(w io.Writer, entries []*audit.Entry) error {
	if len(entries) == 0 {
		_, err := io.WriteString(w, "\n")
		return err
	}
	return query.WriteJSONL(w, func(yield func(*audit.Entry, error) bool) {
		for _, e := range entries {
			if !yield(e, nil) {
				return
			}
		}
	})
}
