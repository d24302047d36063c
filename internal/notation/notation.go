// Package notation reads the short forms that are written the same way in the manifest, on the command line and in a
// filter: a span of time such as 7d, and a person such as user:ana@example.com. It must not know what they are used for.
package notation

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var durationShape = regexp.MustCompile(`^(?:(\d{1,4})d)?(\d.*)?$`)

// ParseDuration is time.ParseDuration with days. It reports false unless the span is positive.
func ParseDuration(s string) (time.Duration, bool) {
	parts := durationShape.FindStringSubmatch(strings.ToLower(strings.ReplaceAll(s, " ", "")))
	if parts == nil {
		return 0, false
	}
	days, _ := strconv.Atoi(parts[1])
	total := time.Duration(days) * day
	if parts[2] != "" {
		rest, err := time.ParseDuration(parts[2])
		if err != nil {
			return 0, false
		}
		total += rest
	}
	return total, total > 0
}

// FormatDuration writes a span as briefly as ParseDuration reads it, such as 90s as 1m30s. A single day stays 24h.
func FormatDuration(d time.Duration) string {
	switch {
	case d > day && d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return strings.TrimSuffix(d.String(), "0s")
	}
	return d.String()
}

// ParsePerson checks one user:EMAIL, group:NAME, domain:example.com or agent:NAME, and returns it in its plain form.
func ParsePerson(entry string) (string, error) {
	kind, name, found := strings.Cut(entry, ":")
	kind = strings.ToLower(strings.TrimSpace(kind))
	name = strings.TrimSpace(name)
	switch {
	case !found && strings.Contains(entry, "@"):
		return "", fmt.Errorf("%q has no kind; write user:%s", entry, strings.TrimSpace(entry))
	case name == "" || (kind != "user" && kind != "group" && kind != "domain" && kind != "agent"):
		return "", fmt.Errorf("%q names nobody; write user:EMAIL, group:NAME, domain:example.com or agent:NAME", entry)
	case strings.Contains(name, "*"):
		return "", fmt.Errorf("%q would name nobody, because * is not special here; use domain:example.com or group:NAME", entry)
	case kind == "user" && (!strings.Contains(strings.Trim(name, "@"), "@") || strings.ContainsAny(name, " ,;<>")):
		return "", fmt.Errorf("%q is not one email address; write user:ana@example.com", entry)
	case kind == "domain" && strings.ContainsAny(name, "@/ ,;"):
		return "", fmt.Errorf("%q is not one domain; write domain:example.com", entry)
	}
	return kind + ":" + name, nil
}
