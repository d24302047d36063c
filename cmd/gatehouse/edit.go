package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"gatehouse/broker/onboard"
	"gatehouse/policy/manifest"
	"gatehouse/tools/apps"
)

// An editReport is what `connectors add` prints with --json.
type editReport struct {
	Slug     string         `json:"slug"`
	File     string         `json:"file"`
	Provider string         `json:"provider,omitempty"`
	Status   onboard.Status `json:"status,omitempty"`
	SignIn   apps.SignIn    `json:"sign_in,omitempty"`
	Tools    []onboard.Tool `json:"tools,omitempty"`
	Notes    []string       `json:"notes,omitempty"`
}

// An editor is a command that changes the manifest, and needs no server.
type editor struct {
	output
	path *string
	// started is set where the command has written the starter manifest.
	started bool
}

func newEditor(cmd *cobra.Command) *editor {
	e := &editor{output: output{cmd: cmd}, path: manifestFlag(cmd)}
	e.addJSONFlag()
	return e
}

// withStarter runs an edit, on a starter manifest if the folder has none. A failed edit leaves no file behind.
func (e *editor) withStarter(edit func() error) error {
	if _, err := manifest.Find("."); *e.path != "" || err == nil {
		return edit()
	}
	if err := writeStarter(manifest.FileName); err != nil {
		return err
	}
	e.started = true
	err := edit()
	if text, _ := os.ReadFile(manifest.FileName); err != nil && string(text) == starterManifest {
		return errors.Join(err, os.Remove(manifest.FileName))
	}
	return err
}

func (e *editor) write(draft *manifest.Draft) error {
	if e.cmd.Context().Err() != nil {
		return errors.New("interrupted; nothing was changed")
	}
	if err := draft.Save(); err != nil {
		return err
	}
	if e.started {
		e.remark("There was no manifest in this folder, so a starter was written: %s", manifest.FileName)
	}
	return nil
}
