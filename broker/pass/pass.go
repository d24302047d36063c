// Package pass keeps passes. A pass lets one client repeat one action for a while without being asked.
// The package counts each pass's calls exactly, across crashes and replicas. It must not know how a call
// is judged or sent: the broker says what a pass is bound to, and asks whether a call is within that.
package pass

import (
	"slices"
	"time"

	"gatehouse/broker/account"
	"gatehouse/policy"
)

// MaxCalls is how many calls one pass covers.
const MaxCalls = 100

// A Length is a time for which a pass can be given.
type Length struct {
	// Name is the value of the form's field, and Label the same in words.
	Name, Label string
	Duration    time.Duration
}

// Lengths returns the times for which a pass can be given.
func Lengths() []Length {
	return []Length{{"15m", "15 minutes", 15 * time.Minute}, {"1h", "1 hour", time.Hour}, {"8h", "8 hours", 8 * time.Hour}}
}

// A Pass is read-only once it is stored.
type Pass struct {
	// ID is that of the request which was approved with it.
	ID      string        `json:"id"`
	Project string        `json:"project"`
	Caller  policy.Caller `json:"caller"`
	// Epoch is the caller's.
	Epoch   string      `json:"epoch,omitempty"`
	Action  string      `json:"action"`
	Account account.Ref `json:"account"`
	Scope   Scope       `json:"scope"`
	Fixed   []Fixed     `json:"fixed,omitempty"`
	// Hosts has the scope's hosts as they are shown, or "*" for any.
	Hosts   []string  `json:"hosts,omitempty"`
	GivenBy Giver     `json:"given_by"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
}

// A Scope is all about a call, other than its fixed arguments, that settles whether a pass covers it.
type Scope struct {
	// Route is a digest of the caller and their token, the action's definition, the account and its credential, and the destination.
	Route string      `json:"route"`
	Risk  policy.Risk `json:"risk"`
	// Holds has the [policy.Hold.Digest] of each rule that holds the call.
	Holds []string `json:"holds"`
	// AlsoCalls names the other actions that the call's request counts as a call to.
	AlsoCalls []string `json:"also_calls,omitempty"`
	// After has the homes of the connectors on the trail that make those rules hold it.
	After []string `json:"after,omitempty"`
	// Hosts has a digest of each outside host that it is held for. AnyHost widens a pass to all hosts.
	Hosts   []string `json:"hosts,omitempty"`
	AnyHost bool     `json:"any_host,omitzero"`
}

// Covers reports whether a call with the other scope is within this one.
func (s Scope) Covers(other Scope) bool {
	return s.Route == other.Route &&
		other.Risk.Rank() <= s.Risk.Rank() &&
		isSubset(other.Holds, s.Holds) &&
		isSubset(other.AlsoCalls, s.AlsoCalls) &&
		isSubset(other.After, s.After) &&
		(s.AnyHost || isSubset(other.Hosts, s.Hosts))
}

func isSubset(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(item string) bool { return !slices.Contains(whole, item) })
}

// A Giver is the person who gave a pass, as they were then.
type Giver struct {
	User  string `json:"user"`
	Name  string `json:"name"`
	Epoch string `json:"epoch,omitempty"`
}
