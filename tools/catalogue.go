package tools

import (
	"cmp"
	"runtime"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/yosida95/uritemplate/v3"

	"gatehouse/internal/rawjson"
)

// A Listing is what a source offers to one account.
type Listing struct {
	Actions   []*Action `json:"actions"`
	Prompts   []Item    `json:"prompts,omitempty"`
	Resources []Item    `json:"resources,omitempty"`
	Templates []Item    `json:"templates,omitempty"`
	// Readable is set where the source serves resources, listed or not.
	Readable bool `json:"readable,omitzero"`
	// Title is an MCP server's own name.
	Title string `json:"-"`
	// OverSSE is set where an MCP server was reached by the older transport, whatever the connector says.
	OverSSE bool `json:"-"`
	// Instructions is the source's advice to a model.
	Instructions string `json:"instructions,omitempty"`
	Skipped      []Skip `json:"skipped,omitempty"`
	// Learned is nil unless the listing comes from a spec.
	Learned *Learned `json:"learned,omitempty"`
	// Shared is what the provider needs for all the actions, such as a GraphQL schema.
	Shared string `json:"shared,omitempty"`
	// Unread marks the lists that could not be fetched this time, whose last entries are kept.
	Unread struct{ Prompts, Resources, Templates bool } `json:"-"`
}

// An Item is a prompt, a resource or a resource template.
type Item struct {
	// Key is the prompt's name, the URI or the URI template.
	Key        string         `json:"key"`
	Definition jsontext.Value `json:"definition"`
}

// A Skip is something that the source offers and Gatehouse leaves out.
type Skip struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// Route is an HTTP operation's method and path, as in "GET /reports/{id}". The method is * where it is not known.
	Route string `json:"route,omitempty"`
}

// Skip returns the entry for leaving the action out.
func (a *Action) Skip(reason string) Skip {
	skip := Skip{Name: a.Source, Reason: reason}
	detail := rawjson.Fields(a.Detail)
	if detail.Get("method") != nil && detail.Get("path") != nil {
		skip.Route = detail.Text("method") + " " + detail.Text("path")
	}
	return skip
}

// A Catalogue is a listing that has been checked, named and sorted. It is read-only.
type Catalogue struct {
	Listing `json:",inline"`
	// Digest covers the whole catalogue. The others cover one list each.
	Digest          string `json:"digest"`
	ToolsDigest     string `json:"tools_digest"`
	PromptsDigest   string `json:"prompts_digest"`
	ResourcesDigest string `json:"resources_digest"`

	templates lazy[[]*uritemplate.Template]
	widgets   lazy[map[string]bool]
	index     lazy[*index]
	indexing  sync.Once
	memo      lazy[any]
}

// NewCatalogue makes a catalogue of a listing, skipping each action that is unusable.
func NewCatalogue(l *Listing) *Catalogue {
	return NewSharingCatalogue(l, func(string) *Action { return nil })
}

// NewSharingCatalogue is NewCatalogue that shares actions with other catalogues, to save checking and holding them twice.
// The function known returns an action with that digest which has been checked before, or nil. It is called concurrently.
func NewSharingCatalogue(l *Listing, known func(digest string) *Action) *Catalogue {
	c := &Catalogue{Listing: *l}
	all := c.distinct(l.Actions)
	assignNames(all)
	slices.SortFunc(all, func(a, b *Action) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Source, b.Source)) })
	c.Actions = make([]*Action, 0, len(all))
	problems := checkAll(all, known)
	var digests [][]byte
	for i, a := range all {
		switch {
		case i > 0 && all[i-1].Name == a.Name:
			c.Skipped = append(c.Skipped, a.Skip("another action has the name "+a.Name))
		case problems[i] != nil:
			c.Skipped = append(c.Skipped, a.Skip(problems[i].Error()))
		default:
			c.Actions = append(c.Actions, a)
			digests = append(digests, []byte(a.Digest))
		}
	}
	for _, items := range []*[]Item{&c.Prompts, &c.Resources, &c.Templates} {
		slices.SortStableFunc(*items, func(a, b Item) int { return cmp.Compare(a.Key, b.Key) })
		*items = slices.CompactFunc(*items, func(a, b Item) bool { return a.Key == b.Key })
	}
	slices.SortFunc(c.Skipped, func(a, b Skip) int { return cmp.Compare(a.Name, b.Name) })
	c.ToolsDigest = digest(digests...)
	c.PromptsDigest = digest(rawjson.Marshal(c.Prompts))
	c.ResourcesDigest = digest(rawjson.Marshal([]any{c.Resources, c.Templates, c.Readable}))
	c.Digest = digest(
		rawjson.Marshal([]any{c.ToolsDigest, c.PromptsDigest, c.ResourcesDigest, c.Instructions, c.Skipped, c.Learned}),
		[]byte(c.Shared),
	)
	return c
}

// mostCheckers bounds the cores, and so the memory, that checking one catalogue takes.
const mostCheckers = 4

// checkAll digests and normalizes each action, or puts the known one in its place, and returns what is wrong with each.
// Compiling the schemas is most of the time that a large catalogue takes, so it is shared among the cores.
func checkAll(actions []*Action, known func(digest string) *Action) (problems []error) {
	problems = make([]error, len(actions))
	workers := min(runtime.GOMAXPROCS(0), mostCheckers, len(actions))
	var running sync.WaitGroup
	for first := range workers {
		running.Go(func() {
			for i := first; i < len(actions); i += workers {
				actions[i].setDigests()
				if checked := known(actions[i].Digest); checked != nil {
					actions[i] = checked
				} else {
					problems[i] = actions[i].normalize()
				}
			}
		})
	}
	running.Wait()
	return problems
}

// setDigests digests the action as its source gave it, before any repair.
func (a *Action) setDigests() {
	definition := withSortedKeys(a.Definition)
	a.Digest = digest([]byte(a.Name), []byte(a.Risk), definition, a.Detail)
	detail := rawjson.Fields(a.Detail)
	if detail.Get("security") != nil {
		a.KeylessDigest = digest([]byte(a.Name), []byte(a.Risk), definition, detail.Without("security").JSON())
	}
}

// distinct keeps one action for each of the source's names. Where the source
// lists a name twice, it keeps the riskier definition.
func (c *Catalogue) distinct(actions []*Action) []*Action {
	var kept []*Action
	at := map[string]int{}
	for _, a := range actions {
		i, twice := at[a.Source]
		if !twice {
			at[a.Source] = len(kept)
			kept = append(kept, a)
			continue
		}
		if string(a.Definition) != string(kept[i].Definition) {
			c.Skipped = append(c.Skipped, a.Skip("it is listed twice with different definitions, and only one is used"))
		}
		if a.Risk.Rank() > kept[i].Risk.Rank() {
			kept[i] = a
		}
	}
	return kept
}

// withSortedKeys returns a definition with its keys in order, so that a server which only shuffles them has changed nothing.
func withSortedKeys(definition jsontext.Value) []byte {
	v := definition.Clone()
	if err := v.Format(jsontext.ReorderRawObjects(true)); err != nil {
		return definition
	}
	return v
}

// Action returns the action with this name, or nil.
func (c *Catalogue) Action(name string) *Action {
	i, ok := slices.BinarySearchFunc(c.Actions, name, func(a *Action, name string) int { return cmp.Compare(a.Name, name) })
	if !ok {
		return nil
	}
	return c.Actions[i]
}

// Memo calls build the first time, and returns the same result from then on. The catalogue's provider uses it to keep a
// parsed form of Shared.
func (c *Catalogue) Memo(build func() (any, error)) (any, error) { return c.memo.get(build) }

// Has reports whether one of a catalogue's lists holds the key.
func Has(items []Item, key string) bool {
	_, ok := slices.BinarySearchFunc(items, key, func(item Item, key string) int { return cmp.Compare(item.Key, key) })
	return ok
}

// Fits reports whether a URI fits one of the resource templates.
func (c *Catalogue) Fits(uri string) bool {
	templates, _ := c.templates.get(func() (templates []*uritemplate.Template, _ error) {
		for _, item := range c.Templates {
			if t, err := uritemplate.New(item.Key); err == nil {
				templates = append(templates, t)
			}
		}
		return templates, nil
	})
	return slices.ContainsFunc(templates, func(t *uritemplate.Template) bool { return t.Regexp().MatchString(uri) })
}
