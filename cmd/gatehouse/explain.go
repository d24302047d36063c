package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"gatehouse/broker"
	"gatehouse/broker/admin"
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
			"Without it, it asks the running server, which knows the action's real risk.",
		Example: `  gatehouse policy explain billing.create_refund '{"amount": 12000}' --risk write --caller group:support`,
		Args:    cobra.RangeArgs(1, 2),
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
	risk := cmd.Flags().String("risk", "", "read, write or destructive; decides from the file, with no server")
	return newRemote(cmd).withProject().withJSON().completes(actionNames).runs(func(r *remote, words []string) error {
		q.Action = words[0]
		q.Args = jsontext.Value("{}")
		if len(words) > 1 {
			q.Args = jsontext.Value(words[1])
		}
		query, err := parseQuery(q, *risk)
		if err != nil {
			return &exitError{exitUsage, err}
		}
		var e manifest.Explanation
		if *risk == "" {
			e, err = explainOnServer(r, q)
		} else {
			e, err = explainFromFile(*path, query)
		}
		if err != nil {
			return err
		}
		return r.print(e, func(s *sheet) { describeExplanation(s, e) })
	})
}

func parseQuery(q admin.Question, risk string) (manifest.Query, error) {
	query := manifest.Query{Action: q.Action, Agent: q.Agent, Callers: q.Callers}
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
	return askProject[manifest.Explanation](r, http.MethodPost, "/explain", q)
}

func explainFromFile(path string, query manifest.Query) (none manifest.Explanation, _ error) {
	m, err := gateway.LoadManifest(path)
	if err != nil {
		return none, err
	}
	return m.Explain(query, nil, nil)
}

func describeExplanation(s *sheet, e manifest.Explanation) {
	row := func(label, value string) {
		if value != "" {
			s.row(label, value)
		}
	}
	row("decision", string(e.Decision))
	row("source", string(e.Source))
	row("rule", e.Rule)
	row("why", e.Description)
	if e.Unsure {
		row("unsure", "the arguments neither match the rule's conditions nor rule them out, so the stricter verdict applies")
	}
	for _, h := range e.Holds {
		from := "the requester or an admin"
		if len(h.Approvers) > 0 {
			from = strings.Join(h.Approvers, " or ")
		}
		row("needs", fmt.Sprintf("%s from %s, within %s", counted(h.Needed, "approval"), from, h.TTL))
	}
}
