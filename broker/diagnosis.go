package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/sandbox"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// reloadPatience is how long a diagnosis gives an edit that has just been saved to come into force.
const reloadPatience = 3 * time.Second

// A Diagnosis is what only the server can tell of a project's set-up.
type Diagnosis struct {
	// ManifestProblem says why the manifest as it is saved is not in force, or is "".
	ManifestProblem string `json:"manifest_problem,omitempty"`
	// ApproverProblems has a sentence for each hold that too few people can approve.
	ApproverProblems []string `json:"approver_problems"`
	// Connectors holds the slug of every enabled connector, whether or not the admin is granted it.
	Connectors []string `json:"connectors"`
	// Sandbox says whether the stdio servers among them have one.
	Sandbox SandboxReport `json:"sandbox"`
}

// Diagnose holds a project against its manifest's file and the people who can sign in. It is for admins.
func (b *Broker) Diagnose(
	ctx context.Context, admin *policy.Caller, projectName string, people []*policy.Caller,
) (Diagnosis, error) {
	p, err := b.openAsAdmin(admin, projectName, "have its set-up checked")
	if err != nil {
		return Diagnosis{}, err
	}
	d := Diagnosis{ManifestProblem: b.manifestProblem(ctx, p)}
	p = b.project(p.Project)
	d.Sandbox = ReportSandbox(p.Manifest, sandbox.Supported())
	for _, hold := range p.Rules.NamedHolds() {
		if problem := approverProblem(hold, people); problem != "" {
			d.ApproverProblems = append(d.ApproverProblems, problem)
		}
	}
	for _, c := range p.connectors {
		d.Connectors = append(d.Connectors, c.Slug)
	}
	slices.Sort(d.Connectors)
	return d, nil
}

func (b *Broker) manifestProblem(ctx context.Context, p *project) string {
	saved, err := manifest.Load(p.Path)
	if err != nil {
		return err.Error()
	}
	ctx, cancel := context.WithTimeout(ctx, reloadPatience)
	defer cancel()
	for b.project(p.Project).Hash != saved.Hash {
		select {
		case <-time.After(settleTime):
		case <-ctx.Done():
			return "the server has not taken up the file as it is saved; its log has the cause, under \"manifest not reloaded\""
		}
	}
	return ""
}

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
