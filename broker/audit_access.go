package broker

import (
	"slices"
	"time"

	"gatehouse/internal/audit/query"
	"gatehouse/policy"
)

// AuditAccess says what a reader may see of the audit log. The owner sees every entry, an admin those of their
// projects, and anyone their own.
func (b *Broker) AuditAccess(reader *policy.Caller) query.Access {
	checkProject := func(project string) error {
		_, err := b.Open(reader, project)
		return err
	}
	if reader.Owner {
		return query.Access{CheckProject: checkProject}
	}
	var administers []string
	for _, m := range b.Projects() {
		if m.Access.IsAdmin(reader) {
			administers = append(administers, m.Project)
		}
	}
	name := reader.Name()
	visible := func(project, caller string, recorded time.Time) bool {
		if slices.Contains(administers, project) {
			return true
		}
		// Another project's agent of the same name is someone else.
		if reader.Unattended() && project != reader.Project {
			return false
		}
		// Entries name people by email, so those from before the reader had the address are someone else's.
		return caller == name && !recorded.Before(reader.EmailSince)
	}
	return query.Access{CheckProject: checkProject, Visible: visible}
}
