package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"gatehouse/policy/manifest"
)

// starterManifest loads as it is, and also with the "# " taken off its examples,
// which name no real app, so that `connectors add` makes nothing that clashes with them.
const starterManifest = `## The manifest says what Gatehouse can reach, who may call it, and what waits for a person.
## It never holds a credential. Gatehouse reloads it when you save.
## Lines that start with a single # are examples: remove the "# " to use one.

project:
  name: default

## What no rule decides: "risk" runs reads and holds the rest for approval; "allow_all" runs everything.
policy:
  default_mode: risk

## Project rules come first, and nothing below can loosen them. Actions are named <slug>.<name>.
## The verdicts are always_run, require_approval and block.
policies:
  - match: "*delete*"
    action: block
    description: Nothing is deleted through Gatehouse.

## The systems to reach. If one needs a token, store it with: gatehouse connectors credential SLUG -
connectors:
#   - slug: tracker
#     provider: mcp
#     url: https://tracker.example.com/mcp
#     policies:
#       - {match: "get_*", action: always_run}

## Unattended callers, each with its own grant. Make a token with: gatehouse tokens create --agent NAME
agents:
#   triage:
#     connectors: [tracker]

## What you expect of the rules. Run these with: gatehouse check
tests:
#   - {action: tracker.delete_issue, expect: block}
#   - {action: tracker.get_issue, agent: triage, expect: always_run}
#   - {action: tracker.create_issue, risk: write, expect: require_approval}
`

func newInitCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter manifest",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			target := path
			if target == "" {
				// A kortix.yaml counts too: a new gatehouse.yaml would hide it.
				var err error
				if target, err = manifest.Find("."); err != nil {
					target = manifest.FileName
				}
			}
			if err := writeStarter(target); err != nil {
				return err
			}
			_, err := fmt.Fprintf(
				cmd.OutOrStdout(),
				"Wrote %s. Add a connector with `gatehouse connectors add APP|URL`, then run `gatehouse serve`.\n",
				target,
			)
			return err
		},
	}
	cmd.Flags().StringVar(&path, "manifest", "", "the file to write (default gatehouse.yaml)")
	return cmd
}

func writeStarter(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // a manifest holds no secret
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists and was left as it is; edit it, or name another file with --manifest", path)
	} else if err != nil {
		return fmt.Errorf("write the manifest: %w", err)
	}
	_, err = file.WriteString(starterManifest)
	if err = errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("write the manifest: %w", errors.Join(err, os.Remove(path)))
	}
	return nil
}
