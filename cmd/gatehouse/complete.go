package main

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gatehouse/broker/listing"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/visible"
)

// completionTimeout is how long the Tab key may take.
const completionTimeout = 3 * time.Second

// A wordSource asks the server for the words that could complete what has been typed.
type wordSource func(r *remote, typed string) ([]string, error)

// completes has the command's first argument completed from the server.
func (r *remote) completes(source wordSource) *remote {
	r.cmd.ValidArgsFunction = completing(func(typed string) ([]string, error) { return source(r, typed) })
	return r
}

// completing offers words for a command's first argument. A failure offers none, in silence.
func completing(words func(typed string) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return offer(cmd, typed, words)
	}
}

func offer(cmd *cobra.Command, typed string, words func(string) ([]string, error)) ([]string, cobra.ShellCompDirective) {
	directive := cobra.ShellCompDirectiveNoFileComp
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	cmd.SetContext(ctx)
	if flagsFromEnvironment(cmd.Flags()) != nil {
		return nil, directive
	}
	all, _ := words(typed)
	all = slices.DeleteFunc(all, func(word string) bool { return !strings.HasPrefix(word, typed) })
	if len(all) > 0 && strings.HasSuffix(all[0], ".") {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return all, directive
}

func described(word string, about ...string) string {
	return cobra.CompletionWithDesc(word, visible.Text(strings.Join(about, ", ")))
}

func connectorSlugs(r *remote, _ string) (slugs []string, _ error) {
	list, err := fetchConnectors(r)
	for _, c := range list.Connectors {
		slugs = append(slugs, c.Slug)
	}
	return slugs, err
}

// actionNames completes the slug first, so that only one connector's actions are fetched.
func actionNames(r *remote, typed string) (names []string, err error) {
	slug, _, chosen := strings.Cut(typed, ".")
	if !chosen {
		names, err = connectorSlugs(r, typed)
		for i := range names {
			names[i] += "."
		}
		return names, err
	}
	c, err := requestProject[listing.ConnectorDetail](r, http.MethodGet, connectorPath(slug), nil)
	for _, a := range c.Actions {
		names = append(names, described(a.Tool, string(a.Risk), string(a.Decision)))
	}
	return names, err
}

func accountIDs(r *remote, _ string) (ids []string, _ error) {
	slugs, err := connectorSlugs(r, "")
	for _, slug := range slugs {
		list, err := fetchAccounts(r, slug) // unlike the list of connectors, it has those that an admin only manages
		if err != nil {
			return ids, err
		}
		for _, a := range list.Accounts {
			if !a.Fixed {
				ids = append(ids, described(a.ConnectionID, slug, a.Label))
			}
		}
	}
	return ids, err
}

func pendingIDs(r *remote, _ string) (ids []string, _ error) {
	list, err := fetchApprovals(r, callstatus.Pending)
	for _, a := range list.Approvals {
		ids = append(ids, described(a.ID, a.Action, a.Caller))
	}
	return ids, err
}

func tokenIDs(r *remote, _ string) (ids []string, _ error) {
	list, err := fetchTokens(r)
	for _, t := range list.Tokens {
		ids = append(ids, described(t.ID, holderOf(t), t.Name))
	}
	return ids, err
}
