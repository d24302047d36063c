package manifest

import (
	"cmp"
	"regexp"
	"slices"

	"gatehouse/policy"
)

// The types of Receiver.
const (
	Slack       = "slack"
	Webhook     = "webhook"
	AuditStream = "audit"
)

// The events of a held call that a Receiver can hear of.
const (
	ApprovalRequested = "approval.requested"
	ApprovalEnded     = "approval.ended"
)

var receiverName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)

// A Receiver is one entry of notify.
type Receiver struct {
	// Name is what its queue and cursor are stored under. It is unique in the project.
	Name, Type string
	// Exactly one of URL and URLEnv is set. SecretEnv is set for all but Slack.
	URL, URLEnv, SecretEnv string
	// Events is empty for an audit stream.
	Events []string
	// Match is nil when it hears of every action.
	Match *policy.Pattern
	// Arguments adds a call's masked arguments to what is sent.
	Arguments bool
	Place     policy.Place
}

// Hears reports whether the receiver is told of this event of an action.
func (r *Receiver) Hears(event string, a policy.Action) bool {
	return slices.Contains(r.Events, event) && (r.Match == nil || r.Match.Covers(a))
}

func (l *loader) notify(v value) {
	for _, item := range v.optional().list() {
		item.key = "an entry of notify"
		f := item.fields()
		r := &Receiver{Type: enum(f.require("type", Slack), Slack, Webhook, AuditStream), Place: item.place()}
		if r.Type == "" {
			continue
		}
		r.Name = cmp.Or(f.get("name").name(receiverName.MatchString, "up to 128 letters, digits, - and _"), r.Type)
		if slices.ContainsFunc(l.m.Notify, func(other *Receiver) bool { return other.Name == r.Name }) {
			item.fail("two entries of notify go by the name %q; give each its own `name`", r.Name)
		}
		receiverAddress(r, f)
		l.receiverEvents(r, f)
		r.Arguments = f.get("arguments").boolean(false)
		f.refuseCredentials("name an environment variable with secret_env")
		f.refuseUnknown()
		l.m.Notify = append(l.m.Notify, r)
	}
}

// receiverAddress reads where a receiver is, and the secret that signs what it is sent. A Slack webhook's URL
// is itself a secret.
func receiverAddress(r *Receiver, f *fields) {
	if r.Type == Slack {
		f.refuse("url", holdsCredential+"name an environment variable with url_env")
		r.URLEnv = envName(f.require("url_env", "SLACK_WEBHOOK_URL"))
		return
	}
	r.SecretEnv = envName(f.require("secret_env", "WEBHOOK_SECRET"))
	r.URLEnv = envName(f.get("url_env"))
	if f.peek("url_env").given() {
		f.refuse("url", "is not used with url_env; remove one of the two")
		return
	}
	address := f.require("url", "https://example.com/hook")
	refused := refuseSecret(address, "", address.optionalText(), "name an environment variable with url_env")
	if !refused {
		r.URL = webAddress(address)
	}
}

// receiverEvents reads which events and actions a receiver is told of.
func (l *loader) receiverEvents(r *Receiver, f *fields) {
	if r.Type == AuditStream {
		for _, key := range []string{"events", "match"} {
			f.refuse(key, "is not used with `type: audit`, which sends all of the project's records; remove it")
		}
		return
	}
	r.Match = pattern(f.get("match"), l.fullPattern)
	for _, item := range f.get("events").nonEmptyList() {
		r.Events = append(r.Events, enum(item, ApprovalRequested, ApprovalEnded))
	}
	switch {
	case r.Events != nil:
	case r.Type == Slack:
		r.Events = []string{ApprovalRequested}
	default:
		r.Events = []string{ApprovalRequested, ApprovalEnded}
	}
}
