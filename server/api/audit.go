package api

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/errkind"
)

const (
	defaultEntries, maxEntries = 50, 1000
	// A tail looks for new records every tailPause. After tailSilence it sends an
	// empty line, so that a proxy keeps it open.
	tailPause, tailSilence = 250 * time.Millisecond, 20 * time.Second
)

// auditFilters returns the parameters of query.ParseFilter, and others.
func auditFilters(others ...string) []string {
	return append(others, "project", "caller", "connector", "account", "status", "execution_id", "since", "until")
}

func (a *API) auditPage(r request) (query.Page, error) {
	filter, err := query.ParseFilter(r.query, a.core.Admin.Reports.AuditAccess(r.caller))
	if err != nil {
		return query.Page{}, err
	}
	limit, err := r.number("limit", 1, defaultEntries, maxEntries)
	if err != nil {
		return query.Page{}, err
	}
	return a.entries.Page(r.Context(), filter, r.query.Get("cursor"), limit)
}

func (a *API) auditCall(r request) (query.Story, error) {
	return a.entries.Story(
		r.Context(),
		query.Filter{ExecutionID: r.PathValue("id"), Visible: a.core.Admin.Reports.AuditAccess(r.caller).Visible},
	)
}

// export streams the entries that the caller may read.
func (a *API) export(w http.ResponseWriter, r request) error {
	filter, err := query.ParseFilter(r.query, a.core.Admin.Reports.AuditAccess(r.caller))
	if err != nil {
		return err
	}
	write := query.WriteJSONL
	switch format := r.query.Get("format"); format {
	case "", "jsonl":
		w.Header().Set("Content-Type", jsonlType)
	case "csv":
		write = query.WriteCSV
		w.Header().Set("Content-Type", csvType+"; charset=utf-8")
	default:
		return errkind.Errorf(errkind.ErrInvalid, "there is no format %.40q: use jsonl or csv", format)
	}
	return a.stream(w, r, func(out io.Writer) error { return write(out, a.entries.Export(r.Context(), filter)) })
}

// tail streams the latest entries, and then new ones until wait is over or the server stops.
func (a *API) tail(w http.ResponseWriter, r request) error {
	const forever = 1<<31 - 1
	filter, err := query.ParseFilter(r.query, a.core.Admin.Reports.AuditAccess(r.caller))
	if err != nil {
		return err
	}
	limit, err := r.number("limit", 0, 0, maxEntries)
	if err != nil {
		return err
	}
	wait, err := r.number("wait", 0, forever, forever)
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
	open, cancel := context.WithTimeout(a.open, time.Duration(wait)*time.Second)
	defer cancel()
	w.Header().Set("Content-Type", jsonlType)
	return a.stream(w, r, func(out io.Writer) error {
		return a.follow(open, r, tail, latest.Entries, func(entries []*audit.Entry) error {
			if err := writeEntries(out, entries); err != nil {
				return err
			}
			return http.NewResponseController(w).Flush()
		})
	})
}

// follow sends entries and then the tail's, for as long as the caller may read them.
func (a *API) follow(open context.Context, r request, tail *query.Tail, entries []*audit.Entry, send func([]*audit.Entry) error) error {
	var sent time.Time
	for more := false; ; {
		if len(entries) > 0 || time.Since(sent) > tailSilence {
			if err := send(entries); err != nil {
				return err
			}
			sent = time.Now()
		}
		if !more {
			select {
			case <-open.Done():
			case <-r.Context().Done():
			case <-time.After(tailPause):
			}
		}
		if open.Err() != nil {
			return nil //nolint:nilerr // the wait is over
		}
		caller, err := r.identify()
		if err != nil {
			return err
		}
		filter, err := query.ParseFilter(r.query, a.core.Admin.Reports.AuditAccess(caller))
		if err != nil {
			return err
		}
		if entries, more, err = tail.Next(r.Context(), filter); err != nil {
			return err
		}
	}
}

// writeEntries writes an empty line for none.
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
