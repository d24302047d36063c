package broker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gatehouse/broker/account"
	"gatehouse/broker/health"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/tools"
)

// syncPatience is how long a person's command waits for a catalogue.
const syncPatience = 30 * time.Second

// ConnectorInfo is one connector as a caller has it.
type ConnectorInfo struct {
	Slug        string `json:"slug"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Provider    string `json:"provider"`
	// Status is ready, not_connected, loading or unavailable.
	Status string `json:"status"`
	// Health is left out while the connector is loading, or lacks nothing but an account.
	Health health.State `json:"health,omitempty"`
	// Problem is the first thing that is wrong with the connector or an account, and may be set for a ready one too.
	Problem string `json:"problem,omitempty"`
	// FetchProblem says why its actions could not be fetched. The last good ones are then in use.
	FetchProblem string `json:"fetch_problem,omitempty"`
	// ActionCount counts the actions that are not blocked. They are published as tools if Listed is set.
	ActionCount int           `json:"action_count"`
	Listed      bool          `json:"listed"`
	Accounts    []AccountInfo `json:"accounts"`
	ConnectURL  string        `json:"connect_url,omitempty"`
	// Instructions is the source's own advice to a model.
	Instructions string `json:"instructions,omitempty"`
}

// Connectors lists the connectors that the caller is granted.
func (b *Broker) Connectors(ctx context.Context, caller *policy.Caller, projectName string) ([]ConnectorInfo, error) {
	p, err := b.open(caller, projectName)
	if err != nil {
		return nil, err
	}
	reaches := b.survey(ctx, caller, p.connectors)
	fits, counts := listed(caller, reaches, p.toolRoom())
	infos := make([]ConnectorInfo, len(reaches))
	for i, r := range reaches {
		managed := b.withManaged(r.connector, caller, r.accounts)[len(r.accounts):]
		infos[i] = b.connectorInfo(r, managed...)
		infos[i].ActionCount, infos[i].Listed = counts[i], fits[i] && p.Project == cmp.Or(caller.Project, p.Project)
	}
	slices.SortFunc(infos, func(a, b ConnectorInfo) int { return cmp.Compare(a.Slug, b.Slug) })
	return infos, nil
}

// connectorInfo also reports the problems of accounts that the caller manages and cannot use.
func (b *Broker) connectorInfo(r reach, managed ...*account.Account) ConnectorInfo {
	info := ConnectorInfo{
		Slug: r.Slug, Name: cmp.Or(r.Name, r.Slug), Description: r.Description, Provider: r.Provider,
		FetchProblem: r.problem(), Accounts: b.triedAll(r.connector, r.accounts),
	}
	info.Problem = info.FetchProblem
	switch {
	case r.imported != nil && r.address == "", r.keyRefused():
		info.Status = "unavailable"
	case r.imported != nil && len(r.accounts) == 0:
		info.Status = "not_connected"
		info.ConnectURL = b.connectURL(r.connector, nil)
	case len(r.menus) > 0:
		info.Status = "ready"
		if !r.Pin { // nobody has accepted these words
			info.Instructions = rawjson.Cut(r.menus[0].catalogue.Instructions, 4000)
		}
	case info.Problem != "":
		info.Status = "unavailable"
	case len(r.accounts) == 0 && r.spec == nil:
		info.Status = "not_connected"
		info.ConnectURL = b.connectURL(r.connector, nil)
	default:
		info.Status = "loading"
	}
	b.addHealth(&info, r, b.triedAll(r.connector, managed))
	return info
}

// ConnectorDetail is a connector with each of its actions, blocked ones too.
type ConnectorDetail struct {
	ConnectorInfo
	Actions []ActionInfo `json:"actions"`
	Skipped []tools.Skip `json:"skipped"`
}

// Connector returns one connector in full, waiting for its first catalogue.
func (b *Broker) Connector(ctx context.Context, caller *policy.Caller, projectName, slug string) (*ConnectorDetail, error) {
	r, err := b.reachInFull(ctx, caller, projectName, slug)
	if err != nil {
		return nil, err
	}
	detail := &ConnectorDetail{ConnectorInfo: b.connectorInfo(r)}
	view := policy.NewView(caller)
	for it := range r.all {
		hidden := view.Hidden(it.rules)
		if !hidden {
			detail.ActionCount++
		}
		// An agent learns nothing of what it cannot reach.
		if !hidden || caller.Agent == "" {
			detail.Actions = append(detail.Actions, r.info(it, view))
		}
	}
	for _, m := range r.menus {
		for _, skip := range m.catalogue.Skipped {
			if len(r.menus) == 1 || !slices.Contains(detail.Skipped, skip) {
				detail.Skipped = append(detail.Skipped, skip)
			}
		}
	}
	return detail, nil
}

// Sync fetches a connector's catalogues again. With accept, an admin also
// accepts the definitions and risks that it finds.
func (b *Broker) Sync(ctx context.Context, caller *policy.Caller, projectName, slug string, accept bool) (*ConnectorDetail, error) {
	c, accounts, err := b.visit(caller, projectName, slug)
	if err != nil {
		return nil, err
	}
	if accept && !c.project.managedBy(caller) {
		return nil, adminsOnly(acceptChanges)
	}
	var fetches []<-chan struct{}
	for _, l := range b.reachOf(c, accounts).lines {
		fetches = append(fetches, l.entry.Refresh())
	}
	deadline := time.Now().Add(syncPatience)
	for _, fetch := range fetches {
		await(ctx, fetch, time.Until(deadline))
		select {
		case <-fetch:
		default:
			return nil, errkind.Errorf(
				errkind.ErrConflict,
				"%s has not listed its actions within %s: check that it is up, and sync again",
				slug,
				syncPatience,
			)
		}
	}
	if accept {
		menus := b.menusToReview(c)
		if err := b.accept(ctx, caller, c, menus, b.changesIn(menus)); err != nil {
			return nil, err
		}
	}
	return b.Connector(ctx, caller, projectName, slug)
}
