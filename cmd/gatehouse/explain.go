package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"gatehouse/broker"
	"gatehouse/broker/admin"
	"gatehouse/broker/inventory"
	"gatehouse/broker/project"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/server/gateway"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain ACTION [ARGS_JSON]",
		Short: "Say what would happen to a call, and by which rule",
		Long: "Explain decides a call without making it. With --risk it reads the manifest and needs no server.\n" +
			"With --manifest alone it reads that file, and takes the action's risk from the running server, if there is one.\n" +
			"With neither, it asks the running server, which decides by the manifest in force.",
		Example: `  gatehouse policy explain billing.create_refund '{"amount": 12000}' --risk write --caller group:support
  gatehouse policy explain web.fetch '{"url": "https://example.org"}' --after hr.get_salaries`,
		Args: cobra.RangeArgs(1, 2),
	}
	var q admin.Question
	path := manifestFlag(cmd)
	cmd.Flags().StringVar(&q.Agent, "agent", "", "call as this agent; with --caller, as that person narrowed to it")
	cmd.Flags().StringArrayVar(
		&q.Callers,
		"caller",
		nil,
		"user:EMAIL, group:NAME, domain:example.com or agent:NAME; repeat it to describe one caller",
	)
	cmd.Flags().StringArrayVar(
		&q.After,
		"after",
		nil,
		"an action that the client has just run, such as hr.get_salaries; repeat it for more",
	)
	spent := cmd.Flags().String("spent", "0", "how much of the call's budget is used up")
	risk := cmd.Flags().String("risk", "", "read, write or destructive; decides from the file, with no server")
	return newRemote(cmd).withProject().withJSON().completes(actionNames).runs(func(r *remote, words []string) error {
		q.Action = words[0]
		q.Args = jsontext.Value("{}")
		if len(words) > 1 {
			q.Args = jsontext.Value(words[1])
		}
		if cmd.Flags().Changed("spent") {
			q.Spent = rawjson.Marshal(*spent)
		}
		query, err := parseQuery(q, *risk)
		if err != nil {
			return &exitError{exitUsage, err}
		}
		if err := refuseEmptyManifest(cmd, *path); err != nil {
			return err
		}
		var e manifest.Explanation
		switch {
		case *risk != "":
			e, err = explainFromFile(*path, r.project, query)
		case typedOnCommandLine(cmd, "manifest"): // GATEHOUSE_MANIFEST is the server's own, and may list several files.
			e, err = explainNamedManifest(r, *path, q, query)
		default:
			e, err = explainOnServer(r, q)
		}
		if err != nil {
			return err
		}
		return r.print(e, func(w *textWriter) { describeExplanation(w, e) })
	})
}

func parseQuery(q admin.Question, risk string) (manifest.Query, error) {
	query, err := q.Query()
	if err != nil {
		return query, err
	}
	decoded, err := rawjson.Decode(q.Args, broker.DefaultMaxDepth)
	if err != nil {
		return query, fmt.Errorf(`ARGS_JSON cannot be read (%w); write an object in single quotes, such as '{"id": 7}'`, err)
	}
	var isObject bool
	query.Args, isObject = decoded.(map[string]any)
	if !isObject {
		return query, errors.New(`ARGS_JSON is not an object; write one such as '{"id": 7}'`)
	}
	if risk != "" {
		query.Risk, err = policy.ParseRisk(risk)
	}
	return query, err
}

// explainOnServer asks the running server, which knows the action's risk and schema.
func explainOnServer(r *remote, q admin.Question) (none manifest.Explanation, _ error) {
	if _, err := r.route(); err != nil {
		return none, exit(exitUnreachable, "%w; or give --risk, to decide from the manifest alone", err)
	}
	return requestProject[manifest.Explanation](r, http.MethodPost, "/explain", q)
}

// explainFromFile decides with no server. It refuses a manifest that is not the named project's, if one is named.
func explainFromFile(path, projectName string, query manifest.Query) (none manifest.Explanation, _ error) {
	m, err := gateway.LoadManifest(path)
	if err != nil {
		return none, err
	}
	if projectName != "" && projectName != m.Project {
		return none, exit(exitUsage, "--risk decides from %s, whose project is %q and not %q; name the right file with --manifest",
			m.Path, m.Project, projectName)
	}
	return m.Explain(query, nil)
}

// explainNamedManifest decides by the manifest at path, when no risk was given.
// A server that has this very manifest in force gives the answer, since it also knows of held changes and of the
// request that the action sends. Any other server supplies only the action's risk and schema, and which connectors have accounts.
func explainNamedManifest(r *remote, path string, q admin.Question, query manifest.Query) (none manifest.Explanation, _ error) {
	m, err := gateway.LoadManifest(path)
	if err != nil {
		return none, err
	}
	r.project = cmp.Or(r.project, m.Project)
	list, err := fetchProjects(r)
	if isStopped(r, err) {
		return explainUnknownAction(r, m, query, "no server is running")
	}
	if err != nil {
		return none, fmt.Errorf("%w; or give --risk, to decide from the manifest alone", err)
	}
	if r.project == m.Project && isInForce(list, m) {
		return explainOnServer(r, q)
	}
	served, err := requestProject[inventory.Project](r, http.MethodGet, "/inventory", nil)
	if err != nil {
		return none, fmt.Errorf("%w; or give --risk, to decide from the manifest alone", err)
	}
	known := knownOf(served, m)
	slug, name, _ := strings.Cut(query.Action, ".")
	if !slices.ContainsFunc(known[slug].Actions, func(a manifest.KnownAction) bool { return a.Name == name }) {
		return explainUnknownAction(r, m, query, "the server does not know this action")
	}
	r.remark("Decided from %s, which is not the manifest in force. The action's risk and defaults are the server's.", m.Path)
	if err := known.CheckAfter(query); err != nil {
		return none, err
	}
	return m.Explain(query, known)
}

// explainUnknownAction has an answer only if the action's risk makes no difference. why says why the risk is not known.
func explainUnknownAction(r *remote, m *manifest.Manifest, query manifest.Query, why string) (manifest.Explanation, error) {
	r.remark("Only %s is used, because %s. Give the action's risk with --risk.", m.Path, why)
	return m.Explain(query, nil)
}

// knownOf returns what a server's inventory says of the connectors of m.
// It passes over a connector to which m gives another source, since that may have other actions.
func knownOf(served inventory.Project, m *manifest.Manifest) manifest.Known {
	known := manifest.Known{}
	for _, connector := range served.Connectors {
		if declared := m.Connector(connector.Slug); declared != nil && connector.Source == project.SourceOf(declared) {
			known[connector.Slug] = connector.Known()
		}
	}
	return known
}

func describeExplanation(w *textWriter, e manifest.Explanation) {
	row := func(label, value string) {
		if value != "" {
			w.row(label, value)
		}
	}
	row("decision", string(e.Decision))
	row("source", string(e.Source))
	row("rule", e.Rule)
	row("why", e.Description)
	if e.Unsure {
		row("unsure", "the arguments neither match the rule's conditions nor rule them out, so the stricter verdict applies")
	}
	if e.Cause != nil {
		row("cause", e.Cause.Text)
	}
	for _, b := range e.Budgets {
		if b.Fits {
			row("budget", fmt.Sprintf("takes %s of the %s left, from %s (%s)", b.Takes, b.Left, b.Terms, b.Rule))
		}
	}
	var needs []string
	for _, h := range e.Holds {
		from := "the requester or an admin"
		if len(h.Approvers) > 0 {
			from = strings.Join(h.Approvers, " or ")
		}
		if h.Confirm != "" {
			from += ", confirmed with a " + h.Confirm
		}
		// One approval meets all the holds that ask the same.
		need := fmt.Sprintf("%s from %s, within %s", counted(h.Needed, "approval"), from, h.TTL)
		if !slices.Contains(needs, need) {
			needs = append(needs, need)
			row("needs", need)
		}
	}
	for _, assumed := range e.Assumed {
		row("assumed", assumed)
	}
}
