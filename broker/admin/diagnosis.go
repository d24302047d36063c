package admin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"gatehouse/broker/project"
	"gatehouse/internal/sandbox"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

const (
	// reloadPatience is how long a diagnosis gives an edit that has just been saved to come into force.
	reloadPatience = 3 * time.Second
	// reloadPoll is how often it looks meanwhile.
	reloadPoll = 20 * time.Millisecond
)

// A Diagnosis is what only the server can tell of a project's set-up.
type Diagnosis struct {
	// ManifestProblem says why the manifest as it is saved is not in force, or is "".
	ManifestProblem string `json:"manifest_problem,omitempty"`
	// ApproverProblems has a sentence for each hold that too few people can approve.
	ApproverProblems []string `json:"approver_problems"`
	// Connectors holds the slug of every enabled connector, whether or not the admin is granted it.
	Connectors []string `json:"connectors"`
	// Sandbox says whether the local programs among them have one.
	Sandbox SandboxReport `json:"sandbox"`
}

// Diagnose checks a project against its manifest's file, and against the people who can sign in. It is for admins.
func (r *Reports) Diagnose(ctx context.Context, caller *policy.Caller, projectName string, people []*policy.Caller) (Diagnosis, error) {
	p, err := r.projects.OpenAsAdmin(caller, projectName, "have its set-up checked")
	if err != nil {
		return Diagnosis{}, err
	}
	found := Diagnosis{ManifestProblem: r.manifestProblem(ctx, p)}
	// The saved manifest may have come into force meanwhile.
	p = r.projects.Named(p.Project)
	found.Connectors = p.Slugs()
	found.Sandbox = ReportSandbox(p.Manifest, sandbox.Supported())
	for _, hold := range p.Rules.NamedHolds() {
		if problem := approverProblem(hold, people); problem != "" {
			found.ApproverProblems = append(found.ApproverProblems, problem)
		}
	}
	return found, nil
}

func (r *Reports) manifestProblem(ctx context.Context, p *project.Project) string {
	saved, err := manifest.Load(p.Path)
	if err != nil {
		return err.Error()
	}
	ctx, cancel := context.WithTimeout(ctx, reloadPatience)
	defer cancel()
	for r.projects.Named(p.Project).Hash != saved.Hash {
		select {
		case <-time.After(reloadPoll):
		case <-ctx.Done():
			return `the server has not taken up the file as it is saved; its log has the cause, under "manifest not reloaded"`
		}
	}
	return ""
}

// approverProblem returns a sentence if too few of the people can approve under a hold, and otherwise "".
func approverProblem(hold policy.Hold, people []*policy.Caller) string {
	able := 0
	for _, person := range people {
		if hold.Approvers.Includes(person) {
			able++
		}
	}
	if able >= hold.Needed {
		return ""
	}
	held := "a held call"
	if place := hold.Rule.String(); place != "" {
		held = "a call that the rule at " + place + " holds"
	}
	return fmt.Sprintf("%s needs %d of %s, and only %d can approve", held, hold.Needed, strings.Join(hold.Approvers, ", "), able)
}
