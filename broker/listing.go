package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/tools"
)

// listed reports which connectors' actions fit in room, leaving out the largest first.
func listed(caller *policy.Caller, reaches []reach, room int) (fits []bool, counts []int) {
	fits = make([]bool, len(reaches))
	counts = make([]int, len(reaches))
	order := make([]int, len(reaches))
	view := policy.NewView(caller)
	for i, r := range reaches {
		order[i] = i
		for it := range r.all {
			if !view.Hidden(it.rules) {
				counts[i]++
			}
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return counts[a] - counts[b] })
	for _, i := range order {
		room -= counts[i]
		fits[i] = room >= 0 || counts[i] == 0
	}
	return fits, counts
}

// ReservedTools are the names of the tools that every caller has.
func ReservedTools() []string {
	return []string{
		"list_connectors",
		"search_connector_actions",
		"describe_connector_action",
		"call_connector",
		"connect_connector",
		"await_approval",
	}
}

func (p *project) toolRoom() int { return p.ToolsMax - len(ReservedTools()) }

// Tools returns the definitions of the actions that the caller can reach and that
// fit in the list. Exact keeps an MCP source's input schemas as they are; otherwise they
// are made portable.
func (b *Broker) Tools(ctx context.Context, caller *policy.Caller, exact bool) []jsontext.Value {
	p, err := b.open(caller, "")
	if err != nil {
		return nil
	}
	reaches := b.survey(ctx, caller, p.connectors)
	fits, _ := listed(caller, reaches, p.toolRoom())
	var definitions []jsontext.Value
	for i, r := range reaches {
		if !fits[i] {
			for _, m := range r.menus {
				m.searched.ExpectSearch() // that is how the client will find these
			}
			continue
		}
		for it := range r.all {
			if name := publishedName(reaches[:i], it); name != "" && !it.rules.Hidden(caller) {
				definitions = append(definitions, r.definition(it, exact).With("name", rawjson.String(name)).JSON())
			}
		}
	}
	return definitions
}

// publishedName is the action's usual name, or the one with its slug where that
// is reserved or an elder connector's, or "" if that is taken too.
func publishedName(elders []reach, it *item) string {
	for _, name := range []string{it.tool, tools.ToolName(it.Connector, it.Name)} {
		if !slices.Contains(ReservedTools(), name) && !slices.ContainsFunc(elders, func(r reach) bool { return r.offers(name) }) {
			return name
		}
	}
	return ""
}

func (r reach) definition(it *item, exact bool) rawjson.Object {
	var d rawjson.Object
	if exact && r.Provider == "mcp" {
		d = rawjson.Fields(it.shown.Definition)
	} else {
		d = it.shown.Portable()
	}
	d = admittingNote(d)
	if len(r.accounts) < 2 {
		return d
	}
	choice := rawjson.Marshal(
		map[string]string{"type": "string", "description": "The account to run as, by label or id: " + listAccounts(r.accounts) + "."},
	)
	input := d.Object("inputSchema")
	return d.With("inputSchema", input.With("properties", input.Object("properties").With(tools.AccountArgument, choice).JSON()).JSON())
}

// Versions stand for a caller's lists: each changes whenever its list may have.
type Versions struct{ Tools, Prompts, Resources string }

// Versions returns those of the caller's lists, without waiting for any catalogue.
func (b *Broker) Versions(caller *policy.Caller) Versions {
	var toolsPart, promptsPart, resourcesPart [][]byte
	for _, r := range b.surveyProject(withoutWaiting(b.life), caller, "") {
		for _, m := range r.menus {
			common := []byte(r.Slug + " " + r.project.Hash + " " + strings.Join(caller.Groups, ","))
			toolsPart = append(toolsPart, common, []byte(m.catalogue.ToolsDigest), m.waiting, []byte(listAccounts(r.accounts)))
			if len(m.catalogue.Prompts) > 0 {
				promptsPart = append(promptsPart, common, []byte(m.catalogue.PromptsDigest))
			}
			if m.catalogue.Readable {
				resourcesPart = append(resourcesPart, common, []byte(m.catalogue.ResourcesDigest))
			}
		}
	}
	return Versions{b.key.Digest("list", toolsPart...), b.key.Digest("list", promptsPart...), b.key.Digest("list", resourcesPart...)}
}

// A Match is an action that a search found.
type Match struct {
	Tool        string      `json:"tool"`
	Risk        policy.Risk `json:"risk"`
	Description string      `json:"description"`
}

// A Query is a search for actions. Connector may be "" for all.
type Query struct {
	Project, Connector, Text string
	Limit                    int
}

// Search ranks the actions that the caller can reach. Total counts all that matched.
func (b *Broker) Search(ctx context.Context, caller *policy.Caller, q Query) (matches []Match, total int, err error) {
	p, err := b.open(caller, q.Project)
	if err != nil {
		return nil, 0, err
	}
	connectors := p.connectors
	if q.Connector != "" {
		c := p.bySlug[q.Connector]
		if c == nil || !p.Rules.Granted(caller, c.Slug) {
			return nil, 0, noConnector(q.Connector)
		}
		connectors = []*connector{c}
	}
	var shelves []tools.Shelf
	var menus []*menu
	view := policy.NewView(caller)
	for _, r := range b.survey(ctx, caller, connectors) {
		for n, m := range r.menus {
			menus = append(menus, m)
			shelves = append(shelves, tools.Shelf{Connector: r.Slug + " " + r.Name, Catalogue: m.searched, Visible: func(i int) bool {
				return !view.Hidden(m.items[i].rules) && !r.earlier(n, &m.items[i])
			}})
		}
	}
	hits, total := tools.Search(q.Text, shelves, q.Limit)
	matches = make([]Match, len(hits))
	for i, hit := range hits {
		it := &menus[hit.Shelf].items[hit.Action]
		matches[i] = Match{it.full, it.Risk, rawjson.Cut(strings.TrimSpace(it.shown.Description()), 300)}
	}
	return matches, total, nil
}

func noConnector(slug string) error {
	return errkind.Errorf(
		errkind.ErrNotFound,
		"there is no connector %.80q that you can reach: list the connectors to see their slugs",
		slug,
	)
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
func (b *Broker) Describe(ctx context.Context, caller *policy.Caller, projectName, name string) (*Description, error) {
	p, err := b.open(caller, projectName)
	if err != nil {
		return nil, err
	}
	c := &call{Request: &Request{Method: wire.CallTool, Action: name}, broker: b, caller: caller, project: p}
	c.locateTool(ctx)
	if c.connector != nil {
		for _, r := range b.survey(ctx, caller, []*connector{c.connector}) {
			for _, m := range r.menus {
				if it := c.itemOn(m); it != nil && !it.rules.Hidden(caller) {
					d := rawjson.Fields(it.shown.Definition)
					info := r.info(it, policy.NewView(caller))
					return &Description{info, d.Get("inputSchema"), d.Get("outputSchema"), d.Get("annotations"), refs(r.accounts)}, nil
				}
			}
		}
	}
	return nil, errkind.Errorf(errkind.ErrNotFound, "there is no action %.200q that you can reach: search for it by what it does", name)
}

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

func (r reach) info(it *item, view *policy.View) ActionInfo {
	caller := view.Caller
	d, conditional := view.Usual(it.rules)
	d = it.pinned(d)
	definition := rawjson.Fields(it.shown.Definition)
	info := ActionInfo{
		Name: it.Name, Tool: it.full, Risk: it.Risk, Description: cmp.Or(definition.Text("description"), definition.Text("title")),
		Decision: d.Verdict, Source: d.Source, Rule: d.Rule.String(), Change: it.change,
		RiskBefore: it.roseFrom, Held: it.whyHeld(),
	}
	twins := r.stricterTwins(it, caller, d.Verdict)
	info.Conditional = conditional || len(twins) > 0
	if caller.Agent == "" { // an agent learns nothing of what it cannot reach
		info.SameRequestAs = twins
	}
	return info
}
