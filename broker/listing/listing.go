// Package listing tells a caller what they can reach: their tools, prompts and resources, and
// the state of their connectors and accounts. It changes nothing, and must not know how a call is made.
package listing

import (
	"context"
	"strings"

	"gatehouse/broker/account"
	"gatehouse/broker/project"
	"gatehouse/internal/seal"
	"gatehouse/policy"
)

// A Lister answers for every project on a server.
type Lister struct {
	projects *project.Set
	pool     *project.Pool
	dialer   *project.Dialer
	key      *seal.Key
}

// New returns a Lister. The key makes the versions of lists unguessable.
func New(projects *project.Set, pool *project.Pool, dialer *project.Dialer, key *seal.Key) *Lister {
	return &Lister{projects: projects, pool: pool, dialer: dialer, key: key}
}

// survey returns what the caller has at each connector of their own project. It finds nothing if they cannot open that.
func (l *Lister) survey(ctx context.Context, caller *policy.Caller) []project.Reach {
	p, err := l.projects.Open(caller, "")
	if err != nil {
		return nil
	}
	return l.pool.Survey(ctx, caller, p.Enabled)
}

// Versions stand for a caller's lists. Each changes whenever its list may have, which
// is when the client is sent a list_changed notification (MCP tools, "List Changed Notification").
type Versions struct{ Tools, Prompts, Resources string }

// Versions returns those of the caller's lists, without waiting for any catalogue.
func (l *Lister) Versions(caller *policy.Caller) Versions {
	var toolParts, promptParts, resourceParts [][]byte
	for _, r := range l.survey(project.WithoutWaiting(context.Background()), caller) {
		for _, set := range r.Sets {
			listed := set.Catalogue
			common := []byte(r.Slug + " " + r.Project.Hash + " " + strings.Join(caller.Groups, ","))
			toolParts = append(toolParts, common, []byte(listed.ToolsDigest), set.Waiting, []byte(account.Names(r.Accounts)))
			if len(listed.Prompts) > 0 {
				promptParts = append(promptParts, common, []byte(listed.PromptsDigest))
			}
			if listed.Readable {
				resourceParts = append(resourceParts, common, []byte(listed.ResourcesDigest))
			}
		}
	}
	return Versions{
		Tools:     l.key.Digest("list", toolParts...),
		Prompts:   l.key.Digest("list", promptParts...),
		Resources: l.key.Digest("list", resourceParts...),
	}
}
