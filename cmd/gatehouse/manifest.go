package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"gatehouse/policy/manifest"
	"gatehouse/server/gateway"
)

// manifestFlag adds --manifest. Empty means the current folder's.
func manifestFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("manifest", "", "the manifest (default gatehouse.yaml, or kortix.yaml)")
}

// servedElsewhere names the manifests that were last served from a data folder and still exist.
// It is empty where there are none, or where the current folder has a manifest of its own.
func servedElsewhere(data string) string {
	if _, err := manifest.Find("."); err == nil {
		return ""
	}
	dir, err := gateway.DataFolder(data)
	if err != nil {
		return ""
	}
	return strings.Join(gateway.LastServed(dir), " and ")
}

func wrongFolder(served string) error {
	return fmt.Errorf("this folder has no manifest, and the server was started with %s\n"+
		"Run this from there, or name that with --manifest. To start afresh here, run `gatehouse init` first", served)
}

// refuseEmptyManifest keeps `--manifest "$UNSET"` from being answered by another manifest than the one that was meant.
func refuseEmptyManifest(cmd *cobra.Command, path string) error {
	if cmd.Flags().Changed("manifest") && path == "" {
		return exit(exitUsage, "--manifest is empty; name a file, or leave the flag out")
	}
	return nil
}
