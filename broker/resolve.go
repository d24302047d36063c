package broker

import (
	"cmp"
	"context"
	"strings"
	"time"

	"gatehouse/broker/account"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/tools"
)

const (
	// firstFetchWait is how long a call waits for a catalogue that has never been fetched.
	firstFetchWait = 30 * time.Second
	// A name that the catalogue lacks may be new, so the call waits recheckWait for
	// a fetch, unless there was one within recheckAge.
	recheckWait, recheckAge = 2 * time.Second, 2 * time.Second
)

// resolve finds the connector, the account and the action, or returns the refusal.
func (c *call) resolve(ctx context.Context) *Result {
	refusal := c.findConnector(ctx)
	if refusal == nil && c.connector.spec != nil && c.awaitSpec(ctx) {
		c.connector = nil
		refusal = c.findConnector(ctx)
	}
	if refusal == nil {
		refusal = c.checkSpec()
	}
	if refusal == nil {
		refusal = c.chooseAccount()
	}
	if refusal == nil {
		refusal = c.findAction(ctx)
	}
	return refusal
}

// findConnector finds the project and the connector, and checks the caller's grant.
func (c *call) findConnector(ctx context.Context) *Result {
	c.name = cmp.Or(c.Tool, c.Action)
	var err error
	if c.project, err = c.broker.open(c.caller, c.Project); err != nil {
		return c.denied(ReasonNotAssigned, "Not run: %v.", err)
	}
	if c.Malformed != "" {
		return c.invalid(c.Malformed)
	}
	if c.Method == wire.CallTool {
		c.locateTool(ctx)
	} else {
		c.locateContent(ctx)
	}
	switch {
	case c.connector == nil:
		return c.unknown()
	case !c.project.Rules.Granted(c.caller, c.connector.Slug):
		c.decision = policy.Decision{Verdict: policy.Block, Source: policy.SourceGrant}
		return c.notAssigned()
	case c.connector.provider == nil:
		return c.unavailable(c.connector.unavailable)
	}
	return nil
}

// locateTool finds the connector that a name belongs to. It looks at catalogues
// only where several connectors' names could look like this one.
func (c *call) locateTool(ctx context.Context) {
	if c.Tool == "" {
		slug, name, _ := strings.Cut(c.Action, ".")
		c.connector = c.project.bySlug[slug]
		if c.connector != nil {
			c.name = name
			return
		}
		c.Tool = c.Action // models mix up the two spellings
	}
	var possible []*connector
	for _, other := range c.project.connectors {
		if strings.HasPrefix(c.Tool, other.stem) || strings.HasPrefix(c.Tool, other.slugStem) {
			possible = append(possible, other)
		}
	}
	if len(possible) > 1 {
		for _, r := range c.broker.survey(ctx, c.caller, possible) {
			if c.connector == nil && r.offers(c.Tool) {
				c.connector = r.connector
			}
		}
	}
	for _, other := range possible {
		if c.connector == nil && (other.stem != "" || strings.HasPrefix(c.Tool, other.slugStem) || len(possible) == 1) {
			c.connector = other
		}
	}
	if c.connector != nil {
		c.name = strings.TrimPrefix(strings.TrimPrefix(c.Tool, c.connector.slugStem), c.connector.stem)
	}
}

// selector returns the account that the call asks for, and takes tools.AccountArgument out of its arguments.
func (c *call) selector() (string, *Result) {
	if c.Method != wire.CallTool {
		return c.Account, nil
	}
	var args rawjson.Node
	switch {
	case c.parseArguments() == nil:
		args = c.parsed
	case rawjson.CheckSyntax(c.args) == nil: // they are refused in their turn, once the account is known
		args = rawjson.Checked(c.args)
	}
	value := args.Get(tools.AccountArgument).Raw()
	if value == nil {
		return c.Account, nil
	}
	if c.parsed.Exists() {
		c.setArguments(args.Without(tools.AccountArgument))
	}
	selector := rawjson.Text(value)
	switch {
	case value.Kind() != '"' && value.Kind() != 'n':
		return "", c.invalid(tools.AccountArgument + " must be a string: an account's label or id")
	case selector != "" && c.Account != "" && selector != c.Account:
		return "", c.invalid("account and " + tools.AccountArgument + " name different accounts")
	}
	return cmp.Or(c.Account, selector), nil
}

func (c *call) chooseAccount() *Result {
	selector, refusal := c.selector()
	if refusal != nil {
		return refusal
	}
	reachable := c.broker.reachableAccounts(c.connector, c.caller)
	var candidates []*account.Account
	c.account, candidates = account.Select(reachable, selector)
	c.several = len(reachable) > 1
	switch {
	case len(candidates) == 0:
		return c.notConnected(selector, reachable)
	case c.account == nil:
		return c.accountRequired(candidates)
	}
	if problem := c.account.Problem(c.connector.address); problem != "" {
		return c.reconnect(problem)
	}
	c.line = c.broker.line(c.connector, c.account)
	return nil
}

// findAction looks the action up in the account's catalogue, fetching that if need be.
func (c *call) findAction(ctx context.Context) *Result {
	m := c.broker.menu(c.connector, c.line)
	if m != nil && c.connector.spec == nil && c.outdated(c.line) {
		c.awaitRefresh(ctx, c.line)
		m = c.broker.menu(c.connector, c.line)
	}
	c.item = c.itemOn(m)
	if c.item != nil {
		return nil
	}
	c.awaitFetch(ctx, c.line, m)
	m = c.broker.menu(c.connector, c.line)
	switch state := c.line.entry.State(); {
	case m != nil:
	case state.Unauthorized:
		return c.reconnect(cmp.Or(state.Err, tools.ErrUnauthorized).Error())
	case state.Err != nil:
		return c.unavailable(state.Err.Error())
	default:
		return c.unavailable("it has not answered the request for its list of actions")
	}
	c.item = c.itemOn(m)
	if c.item == nil {
		return c.unknown()
	}
	return nil
}

// awaitFetch waits for a line's catalogue to be fetched. Known is its menu so far, or nil.
func (c *call) awaitFetch(ctx context.Context, l *line, known *menu) {
	age := recheckAge
	patience := recheckWait
	if known == nil {
		age = 0
		patience = firstFetchWait
	}
	fetch, _ := l.entry.Freshen(age)
	await(ctx, fetch, min(patience, c.timeout()))
}

// itemOn returns the call's action, or nil if the menu is nil or lacks it.
func (c *call) itemOn(m *menu) *item {
	switch {
	case m == nil:
		return nil
	case c.Method != wire.CallTool:
		return m.content(c.name)
	case c.Tool != "":
		return m.byTool[c.Tool]
	}
	return m.spelled(c.name)
}
