package broker

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/tools"
)

// checkArguments leaves the arguments in c.args, with the source's own property
// names, and parsed in c.parsed. It also finds what else the policy needs to know of them.
func (c *call) checkArguments() *Result {
	if c.item.source == nil {
		return c.parseArguments()
	}
	checks, err := c.item.source.Checks()
	if err != nil {
		return c.unavailable(err.Error())
	}
	if c.Header != nil && !c.item.held { // a client cannot know the headers of a definition that it is not shown
		if err := c.Header(checks); err != nil {
			return c.headerMismatch(err)
		}
	}
	if refusal := c.restoreNames(checks); refusal != nil {
		return refusal
	}
	err = c.validate(checks)
	if err == nil {
		err = c.previewRequest(checks)
	}
	if err != nil {
		// Mending the arguments would not help, so do not suggest it.
		if c.item.rules.Hidden(c.caller) {
			c.decision, _ = c.item.rules.Usual(c.caller)
			return c.blocked()
		}
		if c.item.held { // the error would quote the schema
			return c.invalid("they do not fit the action's " + c.item.change + " definition, which is not shown until an admin accepts it")
		}
		return c.invalid(err.Error())
	}
	return nil
}

// previewRequest asks the provider what the call would send, if that is not simply its arguments.
func (c *call) previewRequest(checks *tools.Checks) (err error) {
	c.defaults = checks.Default
	checker, ok := c.connector.provider.(tools.Checker)
	if !ok {
		return nil
	}
	c.preview, err = checker.Check(&tools.Invocation{
		Connector: c.connector.Connector, Method: c.Method, Action: c.item.source, Catalogue: c.item.catalogue,
		Args: c.args, Parsed: c.parsed,
	})
	if err != nil || c.preview == nil {
		return err
	}
	// The approver and the record are shown the defaults too. A held call is checked again,
	// so they are left out if the schema would refuse its own.
	if completed := c.preview.Completed; completed != nil {
		given := c.args
		parsed := c.parsed
		c.setArguments(completed)
		if c.parseArguments() != nil || c.validate(checks) != nil {
			c.args = given
			c.parsed = parsed
		}
	}
	c.takeReadings()
	c.adoptReadings()
	return nil
}

// validate holds the arguments against the schema, except tools.PartArgument where the provider takes that.
func (c *call) validate(checks *tools.Checks) error {
	sampler, takes := c.connector.provider.(tools.Sampler)
	if !takes {
		return checks.Validate(c.parsed)
	}
	part := c.parsed.Get(tools.PartArgument)
	if !part.Exists() {
		return checks.Validate(c.parsed)
	}
	own, err := rawjson.Parse(c.parsed.Without(tools.PartArgument), c.broker.opts.MaxDepth)
	if err != nil {
		return err
	}
	return cmp.Or(checks.Validate(own), sampler.CheckPart(part.Raw()))
}

// restoreNames is parseArguments, and gives the arguments the source's own property names.
func (c *call) restoreNames(checks *tools.Checks) *Result {
	refusal := c.parseArguments()
	if refusal != nil || !checks.Renames() {
		return refusal
	}
	c.setArguments(checks.SourceNames(c.parsed))
	return c.parseArguments() // a name and its alias have become one key, if both were given
}

func (c *call) setArguments(args jsontext.Value) {
	c.args = args
	c.parsed = rawjson.Node{}
}

// parseArguments fills in c.parsed, unless that has been done.
func (c *call) parseArguments() *Result {
	if c.parsed.Exists() {
		return nil
	}
	if len(c.args) == 0 || c.args.Kind() == 'n' {
		c.args = jsontext.Value("{}")
	}
	parsed, err := rawjson.Parse(c.args, c.broker.opts.MaxDepth)
	if err != nil {
		return c.invalid(rawjson.Explain(err))
	}
	if parsed.Kind() != '{' {
		return c.invalid("the arguments must be a JSON object")
	}
	c.parsed = parsed
	return nil
}
