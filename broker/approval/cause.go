package approval

import "time"

// A Cause is what rules with memory had against a call when it was held.
type Cause struct {
	// Text says it in whole sentences.
	Text string `json:"text"`
	// After has the homes of the connectors on the trail that made a rule hold the call.
	After []string `json:"after,omitempty"`
	// Hosts has the outside hosts that the call would open, masked and shortened. UnknownHost is set if one could not be told.
	Hosts       []string `json:"hosts,omitempty"`
	UnknownHost bool     `json:"unknown_host,omitzero"`
	OverBudget  bool     `json:"over_budget,omitzero"`
}

// IsOverBudget reports whether a budget had no room for the call. The receiver may be nil.
func (c *Cause) IsOverBudget() bool { return c != nil && c.OverBudget }

// A Read is an action that a request's client had run before it asked.
type Read struct {
	Action string `json:"action"`
	// ExecutionID and At are those of its latest known run.
	ExecutionID string    `json:"execution_id"`
	At          time.Time `json:"at"`
	// Holds is set if the request is held because of it.
	Holds bool `json:"holds,omitzero"`
}

// An Action is one that a request is a call to, as it goes on the trail of a client that is given the result.
type Action struct {
	Name string `json:"name"`
	Base string `json:"base,omitempty"`
}
