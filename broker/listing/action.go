package listing

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/broker/project"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
)

// ActionInfo is one action, and what would happen if the caller called it.
type ActionInfo struct {
	// Name is relative to the connector, and Tool is "<slug>.<name>".
	Name        string      `json:"name"`
	Tool        string      `json:"tool"`
	Risk        policy.Risk `json:"risk"`
	Description string      `json:"description,omitempty"`
	// Decision may differ for some arguments where Conditional is set.
	Decision    policy.Verdict `json:"decision"`
	Conditional bool           `json:"conditional,omitzero"`
	Source      policy.Source  `json:"source"`
	Rule        string         `json:"rule,omitempty"`
	// SameRequestAs names the actions that are decided more strictly and can send the same request.
	SameRequestAs []string `json:"same_request_as,omitempty"`
	// Change is "new" or "changed" while a definition or a risk waits for an admin to accept it.
	Change string `json:"change,omitempty"`
	// RiskBefore is the accepted risk while a higher one waits.
	RiskBefore policy.Risk `json:"risk_before,omitempty"`
	// Held says why calls that the rules allow are held meanwhile, and how to accept the change.
	Held string `json:"held,omitempty"`
}

func actionInfo(c *project.Connector, a *project.Action, view *policy.View) ActionInfo {
	usual, conditional := view.Usual(a.Rules)
	usual = a.HoldIfChanged(usual)
	twins := stricterTwins(c, a, view.Caller, usual.Verdict)
	// Read in place, the definition is left at its description, which most often comes before its schemas.
	definition := rawjson.Checked(a.Shown.Definition)
	description := rawjson.Text(definition.Get("description").Raw())
	if description == "" {
		description = rawjson.Text(definition.Get("title").Raw())
	}
	info := ActionInfo{
		Name:        a.Name,
		Tool:        a.FullName,
		Risk:        a.Risk,
		Description: description,
		Decision:    usual.Verdict,
		Conditional: conditional || len(twins) > 0,
		Source:      usual.Source,
		Rule:        usual.Rule.String(),
		Change:      a.Change,
		RiskBefore:  a.RoseFrom,
		Held:        a.WhyHeld(),
	}
	// An agent learns nothing of what it cannot reach.
	if view.Caller.Agent == "" {
		info.SameRequestAs = twins
	}
	return info
}

// stricterTwins returns the names of the actions that can send the same request as this one, and that are
// usually decided more strictly. If there are any, the action's own verdict does not tell the whole story.
func stricterTwins(c *project.Connector, a *project.Action, caller *policy.Caller, own policy.Verdict) []string {
	if own == policy.Block {
		return nil
	}
	var names []string
	for _, twin := range c.Twins(a) {
		usual, _ := twin.Rules.Usual(caller)
		if twin.HoldIfChanged(usual).Verdict.Rank() > own.Rank() {
			names = append(names, twin.FullName)
		}
	}
	return names
}

// A Description is all that a caller may know of one action.
type Description struct {
	ActionInfo
	InputSchema  jsontext.Value `json:"input_schema"`
	OutputSchema jsontext.Value `json:"output_schema,omitzero"`
	Annotations  jsontext.Value `json:"annotations,omitzero"`
	Accounts     []account.Ref  `json:"accounts"`
}

// Describe returns an action that the caller can reach, by its full or its published name.
func (l *Lister) Describe(ctx context.Context, caller *policy.Caller, projectName, action string) (*Description, error) {
	p, err := l.projects.Open(caller, projectName)
	if err != nil {
		return nil, err
	}
	var reaches []project.Reach
	c, name := l.pool.LocateTool(ctx, caller, p, "", action)
	if c != nil {
		reaches = l.pool.Survey(ctx, caller, []*project.Connector{c})
	}
	for _, r := range reaches {
		for _, set := range r.Sets {
			a := set.Find(name)
			if a == nil || a.Rules.Hidden(caller) {
				continue
			}
			definition := rawjson.Fields(a.Shown.Definition)
			return &Description{
				ActionInfo:   actionInfo(r.Connector, a, policy.NewView(caller)),
				InputSchema:  definition.Get("inputSchema"),
				OutputSchema: a.Shown.Published().Get("outputSchema"),
				Annotations:  definition.Get("annotations"),
				Accounts:     account.Refs(r.Accounts),
			}, nil
		}
	}
	return nil, errkind.Errorf(errkind.ErrNotFound, "there is no action %.200q that you can reach: search for it by what it does", action)
}
