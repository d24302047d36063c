package api

import (
	"io"
	"net/http"

	"gatehouse/internal/audit"
	"gatehouse/internal/store"
)

// backup streams the whole store, sealed. It is recorded first, so the backup holds its own record.
func (a *API) backup(w http.ResponseWriter, r request) error {
	if err := r.requireOwner("take a backup"); err != nil {
		return err
	}
	begun := audit.Event{Kind: "backup_begun", Actor: r.caller.Name(), Client: r.caller.Client}
	if err := a.audit.EventAhead(store.WithNeed(r.Context(), store.Recovery), begun); err != nil {
		return err
	}
	w.Header().Set("Content-Type", binaryType)
	return a.stream(w, r, func(out io.Writer) error { return a.opts.Backup(r.Context(), out) })
}
