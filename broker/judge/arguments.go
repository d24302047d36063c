// Package judge checks a call's arguments, and asks the rules about the request that they make. It keeps the promise
// that what was judged is what is sent. It does no I/O, and must not know what becomes of a call once it is decided.
package judge

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/project"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/tools"
	"gatehouse/tools/part"
)

// Arguments are one call's arguments on their way from the client to the rules. They stay JSON text throughout,
// so that the bytes which were checked are the ones that are recorded and sent.
//
// The steps are Parse, RestoreNames, RepairAndValidate, Preview and Decide. Each error from them completes
// the sentence "the arguments are not valid:", and is written for the model.
type Arguments struct {
	JSON jsontext.Value
	// WellFormed says that the syntax of JSON has been checked already.
	WellFormed bool
	// Parsed is JSON, ready to be read in place. It does not exist until Parse has succeeded.
	Parsed rawjson.Node
	// AlsoCalls holds the other actions that the request counts as a call to. Preview fills it in.
	AlsoCalls []policy.Action
	// Part is how much of the result the call asks for, and Repaired says that the action's
	// arguments are no longer as they were given. RepairAndValidate fills these in.
	Part     part.Request
	Repaired bool

	// own is Parsed without the argument for the Part, whose value is partText.
	own      rawjson.Node
	partText jsontext.Value
	// nulls has the paths of the optional arguments that a repair has left out.
	nulls    []string
	maxDepth int
	defaults policy.Defaults
	// preview is nil where the arguments are sent as they are. Otherwise readings has an entry for each of its Readings.
	preview  *tools.Preview
	readings []reading
}

// NewArguments takes a call's arguments, which may be nil. They may be nested maxDepth deep.
func NewArguments(text jsontext.Value, maxDepth int) Arguments {
	return Arguments{JSON: text, maxDepth: maxDepth}
}

// NotValid words the refusal of a call whose arguments are wrong.
func NotValid(action, why string) string {
	return fmt.Sprintf("Not run: the arguments for %s are not valid: %s. Correct them and call again.", action, why)
}

// Replace puts other text in place of the arguments. It must then be parsed again.
func (a *Arguments) Replace(text jsontext.Value) {
	a.JSON = text
	a.WellFormed = false
	a.Parsed = rawjson.Node{}
	a.own = rawjson.Node{}
}

// Parse fills in Parsed, unless that has been done. Missing or null arguments count as an empty object,
// and an object that is given as JSON text counts as that object.
func (a *Arguments) Parse() error {
	if a.Parsed.Exists() {
		return nil
	}
	if len(a.JSON) == 0 || a.JSON.Kind() == 'n' {
		a.JSON = jsontext.Value("{}")
	}
	parse := rawjson.Parse
	if a.WellFormed {
		parse = rawjson.ParseChecked
	}
	parsed, err := parse(a.JSON, a.maxDepth)
	embedded := rawjson.Embedded(parsed.Raw())
	if embedded != nil {
		parsed, err = rawjson.Parse(embedded, a.maxDepth)
	}
	if err != nil {
		return errors.New(rawjson.Explain(err))
	}
	if parsed.Kind() != '{' {
		return errors.New("the arguments must be a JSON object")
	}
	if embedded != nil {
		a.JSON = parsed.Raw()
	}
	a.Parsed = parsed
	return nil
}

// RestoreNames parses the arguments, and gives them the connector's own property names.
// A published schema has other names where the connector's would be refused by some clients.
func (a *Arguments) RestoreNames(checks *tools.Checks) error {
	if err := a.Parse(); err != nil {
		return err
	}
	if !checks.Renames() {
		return nil
	}
	a.Replace(checks.SourceNames(a.Parsed))
	// If both a name and its alias were given, they are now one repeated key, which this refuses.
	return a.Parse()
}

// Preview asks the provider what a tool call with these valid arguments would send. It returns the action as it must
// be judged, which is riskier or more guarded than the given one if the request is also a call to another action.
// With an error it returns the given action.
func (a *Arguments) Preview(c *project.Connector, action *project.Action, checks *tools.Checks) (*project.Action, error) {
	a.defaults = checks.Default
	checker, makesRequests := c.Provider().(tools.Checker)
	if !makesRequests {
		return action, nil
	}
	preview, err := checker.Check(&tools.Invocation{
		Connector: c.Connector,
		Method:    wire.CallTool,
		Action:    action.Current,
		Catalogue: action.Catalogue,
		Args:      a.Own().Raw(),
		Parsed:    a.Own(),
	})
	if err != nil || preview == nil {
		return action, err
	}
	a.preview = preview
	if preview.Completed != nil {
		a.complete(preview.Completed, checks)
	}
	a.takeReadings(c, action)
	combined := a.combineReadings()
	if len(a.nulls) > 0 && !combined.Reads() { // The request has turned out to be a write.
		a.preview = nil
		return action, a.nullInWrite()
	}
	return combined, nil
}

// complete takes the arguments with their defaults filled in, so that the approver and the record are shown those too.
// A held call is validated again later, so the defaults are left out if the schema refuses its own.
func (a *Arguments) complete(withDefaults jsontext.Value, checks *tools.Checks) {
	own, err := rawjson.Parse(withDefaults, a.maxDepth)
	if err != nil || checks.Validate(own) != nil {
		return
	}
	completed := *a
	if completed.setOwn(own) == nil {
		*a = completed
	}
}

// Previewed reports whether the provider makes a request of its own from the arguments.
func (a *Arguments) Previewed() bool { return a.preview != nil }

// Imagine takes all the steps up to Decide for a call that will not be made. The arguments
// need not fit the schema. If they make no request, they are judged as they are. It returns what Preview does.
func (a *Arguments) Imagine(c *project.Connector, action *project.Action) (*project.Action, error) {
	invalid := func(why error) error {
		return errkind.Errorf(errkind.ErrInvalid, "%s", NotValid(action.FullName, why.Error()))
	}
	if action.Current == nil { // Prompts and resources have no schema.
		if err := a.Parse(); err != nil {
			return nil, invalid(err)
		}
		return action, nil
	}
	checks, err := action.Current.Checks()
	if err != nil {
		return nil, err
	}
	if err := a.RestoreNames(checks); err != nil {
		return nil, invalid(err)
	}
	a.defaults = checks.Default
	if a.RepairAndValidate(checks, action.Reads()) == nil {
		action, _ = a.Preview(c, action, checks)
	}
	return action, nil
}

// Forget frees what the rules were shown of the request, which can be
// several times the size of the arguments. The call cannot be decided again afterwards.
func (a *Arguments) Forget() {
	if a.preview != nil {
		*a.preview = tools.Preview{}
		a.readings = nil
	}
}
