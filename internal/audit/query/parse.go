package query

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/notation"
)

// Access is what one reader may see of the log.
type Access struct {
	// CheckProject returns an error if the reader may not ask about the project by name.
	CheckProject func(project string) error
	// Visible is the Visible of each filter made for the reader. Nil lets them see every entry.
	Visible func(project, caller string, recorded time.Time) bool
}

// ParseFilter reads the parameters project, caller, connector, account, status, execution_id, since and until.
// The filter that it returns selects nothing beyond the reader's access.
func ParseFilter(params url.Values, access Access) (Filter, error) {
	get := func(name string) string { return strings.TrimSpace(params.Get(name)) }
	f := Filter{
		Project:     get("project"),
		Connector:   get("connector"),
		Account:     get("account"),
		Status:      callstatus.Status(strings.ToLower(get("status"))),
		ExecutionID: get("execution_id"),
		Visible:     access.Visible,
	}
	if f.Project != "" {
		if err := access.CheckProject(f.Project); err != nil {
			return f, err
		}
	}
	var err error
	if f.Caller, err = parseCaller(get("caller")); err != nil {
		return f, err
	}
	if f.Status != "" && !slices.Contains(callstatus.OfRecords(), f.Status) {
		choices := callstatus.Join(callstatus.OfRecords())
		return f, errkind.Errorf(errkind.ErrInvalid, "there is no status %.40q: choose from %s", f.Status, choices)
	}
	if f.Since, err = ParseTime("since", get("since")); err != nil {
		return f, err
	}
	f.Until, err = ParseTime("until", get("until"))
	return f, err
}

// parseCaller returns a caller's name as records spell it. Empty text stays empty.
func parseCaller(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	caller, err := notation.ParsePerson(text)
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
	if ago, ok := notation.ParseDuration(text); ok {
		return time.Now().Add(-ago), nil
	}
	return time.Time{}, errkind.Errorf(errkind.ErrInvalid,
		"%s is %.40q: write a date such as 2027-01-31, a time such as 2027-01-31T09:00:00Z, or how long ago, such as 12h or 7d", name, text)
}
