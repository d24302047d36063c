package rest

import (
	"cmp"
	"errors"
	"net/http"
	"sync"

	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

var _ tools.Checker = Provider{}

// Check makes the call's request, and reads it back as each action that it may be a call to.
// It refuses arguments that make no request, so that nobody is asked to approve them.
func (Provider) Check(call *tools.Invocation) (*tools.Preview, error) {
	p, err := planOf(call.Action)
	if err != nil {
		return nil, err
	}
	args, err := p.complete(call.Connector, call.Action, call.Args)
	if err != nil {
		return nil, err
	}
	if overridesMethod(call, p) {
		return nil, errors.New("body: _method would make the server take the request for another one; leave that out")
	}
	base := parseURL(cmp.Or(p.Server, call.Connector.BaseURL))
	base.RawQuery = "" // It is the same in every request, and no argument can set its names.
	request, err := p.request(call.Connector, base, args.members)
	if err != nil {
		return nil, err
	}
	matches, err := routersOf(call.Catalogue, call.Connector.BaseURL).match(call.Action, request)
	if err != nil {
		return nil, err
	}
	written := sync.OnceValue(func() map[string]any { return p.asWritten(args.members) })
	sent := sync.OnceValue(func() *parsedRequest {
		m := parseRequest(request)
		body, given := written()[BodyArgument]
		if given && p.Body.isJSON() && isJSON(m.contentType) {
			m.setJSON(body, true) // The body is that argument, byte for byte, so it need not be parsed again.
		}
		return m
	})
	preview := &tools.Preview{Written: written, Completed: args.withDefaults}
	preview.Readings = readingsOf(call.Connector, request, sent, candidatesFor(sent, matches, true))
	return preview, nil
}

// vetRedirect has the request that a redirect leads to judged, since a caller may be able to choose where that is.
func vetRedirect(call *tools.Invocation, c *manifest.Connector, next tools.Request) error {
	matches, err := routersOf(call.Catalogue, c.BaseURL).match(nil, next)
	if err != nil {
		return err
	}
	sent := sync.OnceValue(func() *parsedRequest { return parseRequest(next) })
	return call.Admit(readingsOf(c, next, sent, candidatesFor(sent, matches, false)))
}

// readingsOf returns a reading for each candidate. The request is taken apart only if a rule asks for its arguments.
func readingsOf(connector *manifest.Connector, request tools.Request, sent func() *parsedRequest, candidates []candidate) []tools.Reading {
	readings := make([]tools.Reading, len(candidates))
	for i, c := range candidates {
		readings[i] = tools.Reading{
			Action:      c.action,
			Risk:        c.risk(request.URL.RawQuery),
			Arguments:   func() []map[string]any { return c.read(sent()) },
			Respellings: c.respellings,
			Defaults:    defaultsOf(connector, c.checks),
			Outranked:   c.outranked,
			Spelled:     c.spelled,
		}
	}
	return readings
}

// overridesMethod reports whether a JSON body has an undeclared _method, which some
// frameworks obey there as they do in a form.
func overridesMethod(call *tools.Invocation, p *plan) bool {
	if p.Method != http.MethodPost || !call.Parsed.Get(BodyArgument).Get("_method").Exists() {
		return false
	}
	checks, err := call.Action.Checks()
	return err != nil || !checks.Shape().Property(BodyArgument).Names("_method")
}

// defaultsOf returns what the server takes for an argument that a request lacks.
func defaultsOf(c *manifest.Connector, checks *tools.Checks) policy.Defaults {
	if !sendsDefaults(c) {
		return checks.Default
	}
	// A route's default that could not be sent may be unknown to the server.
	return func(path []string) (any, bool) {
		value, ok := checks.Default(path)
		return []any{value, nil}, ok
	}
}
