package policy

// Input is everything that rules may ask about one call. A rule key that needs a new fact about
// the call adds a field here, which the broker fills in. The zero value of a field means that
// nothing is known of it.
type Input struct {
	// Caller is whoever the call is made for. It must not be nil.
	Caller *Caller
	// Arguments is the call's JSON object: a rawjson.Node, or decoded JSON, which has its numbers
	// as encoding/json.Number and may hold Nodes. Nil means that there are no arguments.
	Arguments any
	// Defaults gives the value that the downstream assumes for an argument that is left out.
	Defaults Defaults
	// Memory is nil for a client that has run nothing and spent nothing.
	Memory Memory
}

// Defaults returns the schema's default for an argument path, in which list
// levels are left out. A nil Defaults has none.
type Defaults func(path []string) (any, bool)

// arguments prepares the input's arguments for the conditions that will look at them.
func (in *Input) arguments() arguments {
	return arguments{object: argumentOf(in.Arguments), defaults: in.Defaults}
}
