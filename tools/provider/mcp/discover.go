package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/tools"
)

// A server may offer some tools only to a client that can give input, so the
// listing session declares every kind. It makes no calls, and answers with nothing.
const everyCapability = `{"sampling":{},"elicitation":{"form":{},"url":{}},"roots":{}}`

// maxPages bounds a list whose every page has a new cursor.
const maxPages = 10_000

// Discover implements tools.Provider.
func (p *Provider) Discover(ctx context.Context, t *tools.Target) (listing *tools.Listing, err error) {
	if !isLocal(t) && t.Owner != (tools.Holder{}) {
		endTurn, err := p.remoteListings.wait(ctx, t)
		if err != nil {
			return nil, err
		}
		defer endTurn()
	}
	d := demand{key: sessionKey{listing: true, capabilities: everyCapability}}
	read := func(s *session) (err error) {
		if isLocal(t) || s.beyondWatched.Load() {
			defer p.abandon(s)
		}
		listing, err = s.list(ctx)
		return err
	}
	err = p.use(ctx, t, d, read)
	if failure, ok := errors.AsType[*tools.Failure](err); ok && failure.Fate == tools.Dropped {
		err = p.use(ctx, t, d, read)
	}
	if err != nil {
		return nil, err
	}
	p.addAnnounced(ctx, t, listing)
	return listing, nil
}

// addAnnounced adds the tools that callers' own sessions have gained, such as a
// toolset that a call switched on. Their resources stay their own.
func (p *Provider) addAnnounced(ctx context.Context, t *tools.Target, listing *tools.Listing) {
	const most = 8
	var announced []*session
	p.mu.Lock()
	for key, s := range p.sessions[t.Key] {
		if !key.listing && s.announced.Load() {
			announced = append(announced, s)
		}
	}
	slices.SortFunc(announced, func(a, b *session) int { return a.used.Compare(b.used) })
	p.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for _, s := range announced[max(len(announced)-most, 0):] {
		select {
		case <-s.ready:
		default:
			continue
		}
		var own tools.Listing
		if s.openErr != nil || s.listTools(ctx, &own) != nil {
			continue
		}
		replaced := map[string]bool{}
		for _, a := range own.Actions {
			replaced[a.Source] = true
		}
		listing.Actions = append(
			slices.DeleteFunc(listing.Actions, func(a *tools.Action) bool { return replaced[a.Source] }),
			own.Actions...)
		prompts, _ := s.items(ctx, "prompts", "prompts/list", "prompts", "name", &own)
		listing.Prompts = append(prompts, listing.Prompts...)
	}
}

func (s *session) list(ctx context.Context) (*tools.Listing, error) {
	l := &tools.Listing{Readable: s.capabilities.Get("resources") != nil, Title: s.title, Instructions: s.instructions}
	if err := s.listTools(ctx, l); err != nil {
		return nil, err
	}
	var errs [3]error
	l.Prompts, errs[0] = s.items(ctx, "prompts", "prompts/list", "prompts", "name", l)
	l.Resources, errs[1] = s.items(ctx, "resources", "resources/list", "resources", "uri", l)
	l.Templates, errs[2] = s.items(ctx, "resources", "resources/templates/list", "resourceTemplates", "uriTemplate", l)
	l.Unread.Prompts = errs[0] != nil
	l.Unread.Resources = errs[1] != nil
	l.Unread.Templates = errs[2] != nil
	for i, err := range errs {
		// The tools are still worth having.
		if err != nil {
			l.Skipped = append(
				l.Skipped,
				tools.Skip{Name: [...]string{"(prompts)", "(resources)", "(resource templates)"}[i], Reason: err.Error()},
			)
		}
	}
	return l, nil
}

// listTools asks even a server that declares no tools, since some forget to.
func (s *session) listTools(ctx context.Context, l *tools.Listing) error {
	definitions, err := s.pages(ctx, "tools/list", "tools")
	if _, refused := errors.AsType[*wire.Error](err); refused && s.capabilities.Get("tools") == nil {
		return nil
	}
	for i, definition := range definitions {
		d := rawjson.Fields(definition)
		if d.Text("name") == "" {
			l.Skipped = append(l.Skipped, tools.Skip{Name: fmt.Sprintf("(tool %d)", i+1), Reason: "it has no name, or a key twice"})
			continue
		}
		l.Actions = append(l.Actions, &tools.Action{Source: d.Text("name"), Risk: RiskOf(d.Object("annotations")), Definition: definition})
	}
	return err
}

// RiskOf is the risk that a tool's annotations give it.
func RiskOf(annotations rawjson.Object) policy.Risk {
	switch {
	case annotations.True("destructiveHint"):
		return policy.Destructive
	case annotations.True("readOnlyHint"):
		return policy.Read
	}
	return policy.Write
}

// items reads a list of prompts, resources or templates, each known by its key field.
func (s *session) items(ctx context.Context, capability, method, field, key string, l *tools.Listing) ([]tools.Item, error) {
	if s.capabilities.Get(capability) == nil {
		return nil, nil
	}
	definitions, err := s.pages(ctx, method, field)
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == jsonrpc.CodeMethodNotFound {
		return nil, nil
	}
	var items []tools.Item
	for i, definition := range definitions {
		d, err := tools.WellTyped(rawjson.Fields(definition))
		if err == nil && (d.Text(key) == "" || d.Get("name") == nil) {
			err = fmt.Errorf("it lacks a name or its %s", key)
		}
		if err != nil {
			l.Skipped = append(l.Skipped, tools.Skip{Name: fmt.Sprintf("(%s %d)", field, i+1), Reason: err.Error()})
			continue
		}
		items = append(items, tools.Item{Key: d.Text(key), Definition: d.JSON()})
	}
	return items, err
}

// pages reads every page of a list, and stops at a cursor that it has seen before.
func (s *session) pages(ctx context.Context, method, field string) ([]jsontext.Value, error) {
	var (
		all    []jsontext.Value
		size   int64
		params rawjson.Object
		seen   = map[string]bool{}
	)
	for range maxPages {
		page, err := s.ask(ctx, method, params)
		if err != nil {
			return nil, err
		}
		size += int64(page.Size())
		if size > 4*s.target.MaxResult {
			break
		}
		all = append(all, rawjson.Elements(page.Get(field))...)
		cursor := page.Text("nextCursor")
		if cursor == "" || seen[cursor] {
			return all, nil
		}
		seen[cursor] = true
		params = rawjson.Object{{Name: "cursor", Value: rawjson.String(cursor)}}
	}
	return nil, fmt.Errorf("its answer to %s does not end (%d entries so far)", method, len(all))
}
