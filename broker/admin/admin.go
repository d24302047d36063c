// Package admin has what people do to a project: they connect and revoke accounts, sign in to connectors, review
// changed actions, edit the manifest, and look at who reaches what. Each method takes the person who is acting,
// and checks their right to. The package must not know whether they came by a page, the REST API or a command.
package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"gatehouse/broker"
	"gatehouse/broker/account"
	"gatehouse/broker/inbox"
	"gatehouse/broker/listing"
	"gatehouse/broker/project"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/internal/seal"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/tools/catalogue"
	"gatehouse/tools/oauth"
)

// Parts are what the package works with.
type Parts struct {
	Projects *project.Set
	Pool     *project.Pool
	Dialer   *project.Dialer
	Loader   *project.Loader
	Lister   *listing.Lister
	Inbox    *inbox.Inbox
	Broker   *broker.Broker
	Revoker  *Revoker
	// Person returns the email of the person with this id, and whether they can still sign in.
	Person func(id string) (email string, active bool)
	// People returns everyone who can sign in.
	People func() []*policy.Caller
	Roster Roster

	Accounts *account.Book
	Logins   *oauth.Flows
	Library  *catalogue.Library
	Audit    *audit.Log
	Key      *seal.Key
	Log      zerolog.Logger
}

// Options are the package's settings.
type Options struct {
	// PublicURL starts the links that people are given.
	PublicURL string
	// Load puts an edited manifest in force, with the same checks as when its file is changed by hand.
	Load func(context.Context, ...*manifest.Manifest) error
	// SharedManifest is set where other replicas have their own copies of the manifest files, so that no edit can be saved.
	SharedManifest bool
}

// An Admin has a field for each job.
type Admin struct {
	Accounts *Accounts
	Logins   *Logins
	Reviews  *Reviews
	Editor   *Editor
	People   *People
	Reports  *Reports
	Trails   *Trails
}

// New returns the jobs for every project on a server.
func New(parts Parts, opts Options) *Admin {
	accounts := &Accounts{
		projects: parts.Projects,
		pool:     parts.Pool,
		dialer:   parts.Dialer,
		loader:   parts.Loader,
		lister:   parts.Lister,
		stored:   parts.Accounts,
		revoker:  parts.Revoker,
		person:   parts.Person,
		people:   parts.People,
		audit:    parts.Audit,
	}
	editor := &Editor{
		projects: parts.Projects,
		loader:   parts.Loader,
		stored:   parts.Accounts,
		actions:  actionFinder{pool: parts.Pool, lister: parts.Lister},
		inbox:    parts.Inbox,
		broker:   parts.Broker,
		audit:    parts.Audit,
		log:      parts.Log,
		opts:     opts,
	}
	return &Admin{
		Accounts: accounts,
		Logins:   &Logins{accounts: accounts, dialer: parts.Dialer, attempts: parts.Logins},
		Reviews: &Reviews{
			projects:  parts.Projects,
			pool:      parts.Pool,
			lister:    parts.Lister,
			library:   parts.Library,
			key:       parts.Key,
			audit:     parts.Audit,
			publicURL: opts.PublicURL,
		},
		Editor: editor,
		People: &People{roster: parts.Roster, editor: editor, accounts: accounts},
		Reports: &Reports{
			projects: parts.Projects,
			pool:     parts.Pool,
			lister:   parts.Lister,
			stored:   parts.Accounts,
			spending: parts.Broker.Spending,
			maxDepth: parts.Broker.MaxDepth(),
		},
		Trails: &Trails{projects: parts.Projects, trails: parts.Broker.Trails, audit: parts.Audit},
	}
}

// An actionFinder finds the action that an admin names.
type actionFinder struct {
	pool   *project.Pool
	lister *listing.Lister
}

// find looks up "<slug>.<name>" as a call would, in any catalogue that the caller can use or manage.
func (f actionFinder) find(
	ctx context.Context, caller *policy.Caller, projectName, action string,
) (*project.Connector, *project.Action, error) {
	slug, name, _ := strings.Cut(action, ".")
	if name == "" {
		return nil, nil, errkind.Errorf(errkind.ErrInvalid,
			"%.200q is not an action: write <slug>.<name>, such as linear.get_issue", action)
	}
	r, err := f.pool.OpenReach(ctx, caller, projectName, slug)
	if err != nil {
		return nil, nil, err
	}
	if found := findIn(slices.Concat(r.Sets, f.pool.OthersSets(caller, r)), name); found != nil {
		return r.Connector, found, nil
	}
	return nil, nil, errkind.Errorf(errkind.ErrNotFound, "%s has no action %.200q (its status is %s): check the name, or give --risk",
		slug, name, f.lister.ConnectorInfo(r).Status)
}

// findIn returns the action with this name in the first set that has one, or nil.
func findIn(sets []*project.ActionSet, name string) *project.Action {
	for _, set := range sets {
		content := set.Find(project.Name{Action: name, Content: true})
		tool := set.Find(project.Name{Action: name})
		if found := cmp.Or(content, tool); found != nil {
			return found
		}
	}
	return nil
}
