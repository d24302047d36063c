package tools

import (
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/policy"
)

// A Preview is the request that a call would send, as the downstream may understand it.
// Rules judge this, and not the caller's own spelling of it, so calls that send the
// same request get the same verdict.
//
// Its functions do real work, and are called only where a rule has conditions.
// They give arguments as decoded JSON, in which a rawjson.Node stands for what was not taken apart.
type Preview struct {
	// Readings has an entry for each action that the request may be a call to. The first is the call's own.
	Readings []Reading
	// Completed, unless it is nil, is the arguments with the defaults that are sent beside them.
	Completed jsontext.Value
	// Written returns the caller's arguments, less those that count as left out.
	Written func() map[string]any
}

// A Reading is one way to understand a request: as a call to this action, with these arguments.
type Reading struct {
	Action *Action
	// Risk is above the action's where the request itself names something to do, as in ?action=delete.
	Risk policy.Risk
	// Arguments returns what the downstream may read as the action's arguments. It has
	// several entries where the request can be read in several ways.
	Arguments func() []map[string]any
	// Respellings, unless it is nil, returns other values that only some servers read for a few of the arguments.
	Respellings func() []map[string]any
	Defaults    policy.Defaults
	// Outranked is set where another action describes the request more closely, as /users/me
	// does beside /users/{id}. Spelled then names the arguments whose values that one spells out.
	Outranked bool
	Spelled   []string
}
