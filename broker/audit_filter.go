package broker

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// AuditStatuses returns every status that a call's record can have.
func AuditStatuses() []string {
	return []string{"ok", "error", "denied", "pending_approval", "running", "unknown", "expired", "cancelled", statusRepeat}
}

// AuditReadableBy returns an audit.Filter's Visible. The owner reads every
// entry, an admin their project's, and anyone their own. Entries name people
// by email, so those from before the reader had theirs are someone else's.
func (b *Broker) AuditReadableBy(reader *policy.Caller) func(project, caller string, recorded time.Time) bool {
	if reader.Owner {
		return nil
	}
	var administers []string
	for _, m := range b.Projects() {
		if m.Access.IsAdmin(reader) {
			administers = append(administers, m.Project)
		}
	}
	name := reader.Name()
	return func(project, caller string, recorded time.Time) bool {
		if slices.Contains(administers, project) {
			return true
		}
		// Another project's agent of the same name is someone else.
		if reader.Unattended() && project != reader.Project {
			return false
		}
		return caller == name && !recorded.Before(reader.EmailSince)
	}
}

// AuditFilter reads project, caller, connector, account, status, execution_id,
// since and until, and keeps the filter to what the reader may see.
func (b *Broker) AuditFilter(reader *policy.Caller, query url.Values) (f audit.Filter, err error) {
	get := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	f = audit.Filter{
		Project: get("project"), Caller: get("caller"), Connector: get("connector"), Account: get("account"),
		Status: strings.ToLower(get("status")), ExecutionID: get("execution_id"), Visible: b.AuditReadableBy(reader),
	}
	if f.Project != "" {
		if _, err := b.Open(reader, f.Project); err != nil {
			return f, err
		}
	}
	if f.Caller != "" {
		if f.Caller, err = parseCaller(f.Caller); err != nil {
			return f, err
		}
	}
	if f.Status != "" && !slices.Contains(AuditStatuses(), f.Status) {
		return f, errkind.Errorf(errkind.ErrInvalid, "there is no status %.40q: choose from %s", f.Status, strings.Join(AuditStatuses(), ", "))
	}
	if f.Since, err = ParseTime("since", get("since")); err == nil {
		f.Until, err = ParseTime("until", get("until"))
	}
	return f, err
}

func parseCaller(text string) (string, error) {
	caller, err := policy.ParsePerson(text)
	switch {
	case err != nil:
		return "", errkind.Errorf(errkind.ErrInvalid, "the caller %v", err)
	case strings.HasPrefix(caller, "user:"):
		return strings.ToLower(caller), nil
	case strings.HasPrefix(caller, "agent:"):
		return caller, nil
	}
	return "", errkind.Errorf(errkind.ErrInvalid, "a record names one caller, and %.80q is many: write user:EMAIL or agent:NAME", caller)
}

// ParseTime reads the parameter called name: a date or a time, in UTC unless it
// has a zone, or how long ago, such as 7d. Empty text is the zero time.
func ParseTime(name, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02T15:04", "2006-01-02 15:04", time.DateTime} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	if ago, ok := manifest.ParseDuration(text); ok {
		return time.Now().Add(-ago), nil
	}
	return time.Time{}, errkind.Errorf(errkind.ErrInvalid,
		"%s is %.40q: write a date such as 2027-01-31, a time such as 2027-01-31T09:00:00Z, or how long ago, such as 12h or 7d", name, text)
}
