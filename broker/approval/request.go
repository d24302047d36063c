// Package approval keeps held calls, and moves each through its states so that
// it runs at most once:
//
//	pending → running → ok | error | unknown
//	   └→ denied | expired | cancelled
//
// It knows nothing of how a call is judged or sent.
package approval

import (
	"slices"
	"strings"
	"time"

	"gatehouse/broker/account"
	"gatehouse/internal/callstatus"
	"gatehouse/policy"
)

// A Request is a held call, less its sealed parts. It is read-only.
type Request struct {
	// ID is also the call's execution id.
	ID      string        `json:"id"`
	Project string        `json:"project"`
	Caller  policy.Caller `json:"caller"`
	Action  string        `json:"action"`
	Risk    policy.Risk   `json:"risk"`
	Account account.Ref   `json:"account"`
	// Epoch is the caller's. After a reset, someone else may sign in as them.
	Epoch string `json:"epoch,omitempty"`
	// Target is the address that the call goes to.
	Target string `json:"target"`
	// Fingerprint covers the caller, action, account, target and arguments.
	Fingerprint string `json:"fingerprint"`
	// Likeness is the [LikenessOf] the arguments. Store format 1 has none.
	Likeness string `json:"likeness,omitempty"`
	// Part is a digest of the part of the result that the call asks for, which the fingerprint leaves out. It is "" for the whole.
	Part string `json:"part,omitempty"`

	// CallSize and ResultSize are the bytes of the sealed parts. Earlier versions left them at zero.
	CallSize   int64 `json:"call_size,omitzero"`
	ResultSize int64 `json:"result_size,omitzero"`
	// Dropped is set once the sealed parts of an ended request have been deleted to make room.
	Dropped bool `json:"dropped,omitzero"`

	// Basis is a digest of all that the call was judged by, other than its arguments. It may be empty.
	Basis string `json:"basis,omitempty"`
	// Manifest is the hash of the one that the call was held under.
	Manifest string        `json:"manifest,omitempty"`
	Source   policy.Source `json:"source"`
	Rule     string        `json:"rule,omitempty"`
	// RuleIndex is the [policy.Place.Index] of the rule.
	RuleIndex int `json:"rule_index,omitzero"`
	// Description is the rule's own.
	Description string `json:"description,omitempty"`
	// Holds has the [policy.Hold.Digest] of each rule that held the call. Store format 1 has none.
	Holds []string `json:"holds,omitempty"`
	// Cause is nil unless a rule with memory held the call.
	Cause *Cause `json:"cause,omitzero"`
	// Read is what the client had run when it asked, newest first. ReadMore counts the actions that are left out.
	Read     []Read `json:"read,omitempty"`
	ReadMore int    `json:"read_more,omitzero"`
	// Actions and Public say what goes on the trail of a client that is given the result. Store format 1 has neither.
	Actions []Action `json:"actions,omitempty"`
	Public  bool     `json:"public,omitzero"`
	// Demands must each be met.
	Demands []Demand `json:"demands"`
	Votes   []Vote   `json:"votes,omitempty"`

	// Unticked is set once someone has left the request out of a decision on its batch.
	Unticked bool `json:"unticked,omitzero"`
	// Edit is nil unless the approver changed the arguments.
	Edit *Edit `json:"edit,omitzero"`

	Status callstatus.Status `json:"status"`
	// EndReason is the reason in the call's result. Approvers may know that, and not the result itself.
	EndReason string `json:"end_reason,omitempty"`
	// Note is why the request was denied, cancelled or ended by a restore, and DeniedBy who denied it.
	Note     string    `json:"note,omitempty"`
	DeniedBy string    `json:"denied_by,omitempty"`
	Created  time.Time `json:"created"`
	Expires  time.Time `json:"expires"`
	// Deadline is when a running call becomes unknown.
	Deadline time.Time `json:"deadline,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	// RecordBy is set until the end is on record. Past it, any process may record it.
	RecordBy time.Time `json:"record_by,omitzero"`
	// Aftermath is kept up only within the replay window.
	Aftermath Aftermath `json:"aftermath,omitzero"`
	// Prompted is set once the client has been asked to open the link, which is done at most once.
	Prompted bool `json:"prompted,omitzero"`
	// Owed holds the notices that have yet to be delivered.
	Owed []Notice `json:"owed,omitempty"`
}

// A Demand is one rule's need for approval.
type Demand struct {
	// Approvers is empty where the requester or an admin decides.
	Approvers policy.People `json:"approvers,omitempty"`
	Needed    int           `json:"needed"`
	// Passkey says that approving takes a passkey.
	Passkey bool `json:"passkey,omitzero"`
}

// A Vote is one person's approval.
type Vote struct {
	User string    `json:"user"`
	Name string    `json:"name"`
	Time time.Time `json:"time"`
	// Epoch is the person's when they voted.
	Epoch string `json:"epoch,omitempty"`
	// Meets holds the indexes of the demands that the vote counts towards.
	Meets []int `json:"meets"`
	// Terms is a digest of the edit or the pass that came with the vote, or "". It tells a double tap from another decision.
	Terms string `json:"terms,omitempty"`
	// Passkey is the id of the passkey that confirmed the vote, or "".
	Passkey string `json:"passkey,omitempty"`
}

// Demands returns the distinct demands of a decision, in a fixed order, and how long they may wait.
func Demands(d policy.Decision) (demands []Demand, ttl time.Duration) {
	for i, h := range d.Holds {
		demands = append(demands, Demand{Approvers: slices.Sorted(slices.Values(h.Approvers)), Needed: h.Needed, Passkey: h.Passkey})
		if i == 0 || h.TTL < ttl {
			ttl = h.TTL
		}
	}
	slices.SortFunc(demands, compare)
	return slices.CompactFunc(demands, func(a, b Demand) bool { return compare(a, b) == 0 }), ttl
}

// OneDecides reports whether the requester or an admin can meet all the demands alone.
func OneDecides(demands []Demand) bool {
	return !slices.ContainsFunc(demands, func(d Demand) bool { return len(d.Approvers) > 0 || d.Needed > 1 })
}

// SameDemands reports whether two results of Demands are equal.
func SameDemands(a, b []Demand) bool { return slices.CompareFunc(a, b, compare) == 0 }

func compare(a, b Demand) int {
	if order := slices.Compare(a.Approvers, b.Approvers); order != 0 {
		return order
	}
	switch {
	case a.Needed != b.Needed:
		return a.Needed - b.Needed
	case a.Passkey == b.Passkey:
		return 0
	case a.Passkey:
		return 1
	}
	return -1
}

// RequestedBy reports whether the caller is the one who asked, through any of
// their clients. One narrowed to an agent sees only what it asked itself, and
// nobody what was asked before they were disabled or reset.
func (r *Request) RequestedBy(c *policy.Caller) bool {
	if c.Unattended() {
		return r.Caller.Unattended() && r.Caller.Agent == c.Agent && r.Project == c.Project
	}
	return !r.Caller.Unattended() && r.Caller.User == c.User && r.Epoch == c.Epoch &&
		(c.Agent == "" || c.Agent == r.Caller.Agent && r.Project == c.Project)
}

// Meets returns the indexes of the demands that this person may decide.
func (r *Request) Meets(person *policy.Caller, admin bool) (indexes []int) {
	if person.User == "" {
		return nil
	}
	requester := r.Caller.User == person.User
	for i, d := range r.Demands {
		if len(d.Approvers) == 0 && (requester || admin) || !requester && d.Approvers.Includes(person) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// VotedBy reports whether the person with this id has approved already.
func (r *Request) VotedBy(user string) bool {
	return slices.ContainsFunc(r.Votes, func(v Vote) bool { return v.User == user })
}

// Missing is how many more votes the i-th demand needs.
func (r *Request) Missing(i int) int {
	missing := r.Demands[i].Needed
	for _, v := range r.Votes {
		if slices.Contains(v.Meets, i) {
			missing--
		}
	}
	return max(missing, 0)
}

// NeedsOneMoreVote reports whether no demand needs more than one further vote.
func (r *Request) NeedsOneMoreVote() bool {
	for i := range r.Demands {
		if r.Missing(i) > 1 {
			return false
		}
	}
	return true
}

// WasApproved reports whether the call is running, or was sent or may have been.
func (r *Request) WasApproved() bool { return r.Status == callstatus.Running || r.mayHaveRun() }

func (r *Request) satisfied() bool {
	for i := range r.Demands {
		if r.Missing(i) > 0 {
			return false
		}
	}
	return len(r.Votes) > 0
}

// StillToApprove returns the approvers of the i-th demand, less the people who cannot approve
// any more: the requester, and those who have. It keeps every group and domain.
func (r *Request) StillToApprove(i int) policy.People {
	return slices.DeleteFunc(slices.Clone(r.Demands[i].Approvers), func(entry string) bool {
		if !strings.HasPrefix(entry, "user:") {
			return false
		}
		hasVoted := slices.ContainsFunc(r.Votes, func(v Vote) bool { return strings.EqualFold(v.Name, entry) })
		return hasVoted || policy.People{entry}.Includes(&r.Caller)
	})
}

// ApprovedBy names those who have voted.
func (r *Request) ApprovedBy() []string {
	var names []string
	for _, v := range r.Votes {
		names = append(names, v.Name)
	}
	return names
}

// RanWithin reports whether the call is running, or was sent and ended less than d ago.
func (r *Request) RanWithin(d time.Duration) bool {
	return r.Status == callstatus.Running || r.mayHaveRun() && time.Since(r.Ended) < d
}

// mayHaveRun reports whether the request ended after it was approved.
func (r *Request) mayHaveRun() bool { return r.Answered() || r.Status == callstatus.Unknown }

// overdue returns the status that time has given the request, or "".
func (r *Request) overdue(now time.Time) callstatus.Status {
	switch {
	case r.Status == callstatus.Pending && !now.Before(r.Expires):
		return callstatus.Expired
	case r.Status == callstatus.Running && !now.Before(r.Deadline):
		return callstatus.Unknown
	}
	return ""
}

// LastVoted returns the time of the latest vote, or the zero time if there is none.
func (r *Request) LastVoted() time.Time {
	if len(r.Votes) == 0 {
		return time.Time{}
	}
	return r.Votes[len(r.Votes)-1].Time
}
