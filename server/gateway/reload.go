package gateway

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"gatehouse/internal/sandbox"
	"gatehouse/policy/manifest"
	"gatehouse/tools/provider/mcp"
)

// LoadManifest loads the manifest at path, or the current folder's when path is empty.
func LoadManifest(path string) (*manifest.Manifest, error) {
	if path == "" {
		var err error
		if path, err = manifest.Find("."); err != nil {
			return nil, err
		}
	}
	return manifest.Load(path)
}

func loadManifests(paths []string) ([]*manifest.Manifest, error) {
	if len(paths) == 0 {
		paths = []string{""}
	}
	var manifests []*manifest.Manifest
	for _, path := range paths {
		m, err := LoadManifest(path)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, m)
	}
	return manifests, nil
}

// Load puts manifests in force, or none of them.
func (g *Gateway) Load(ctx context.Context, manifests ...*manifest.Manifest) error {
	for _, m := range manifests {
		if err := checkConnectorFolders(m, g.settings.Data); err != nil {
			return err
		}
	}
	staying := slices.DeleteFunc(slices.Clone(g.Core.Projects.Manifests()), func(old *manifest.Manifest) bool {
		return slices.ContainsFunc(manifests, func(m *manifest.Manifest) bool { return m.Path == old.Path })
	})
	if err := g.Core.Auth.EnvTokens.Check(append(staying, manifests...)); err != nil {
		return err
	}
	done := g.protectWhileLoading(manifests)
	defer done()
	if err := g.Core.Loader.Load(ctx, manifests...); err != nil {
		return err
	}
	for _, m := range manifests {
		g.settings.Log.Info().Str("project", m.Project).Str("manifest", m.Path).Str("hash", m.Hash).Msg("manifest loaded")
	}
	return nil
}

// checkConnectorFolders refuses a manifest with a connector that CheckFolders refuses.
func checkConnectorFolders(m *manifest.Manifest, dataDir string) error {
	for _, c := range m.Connectors {
		if err := CheckFolders(c, m.Dir, dataDir); err != nil {
			return fmt.Errorf("%s: %w", c.Place, err)
		}
	}
	return nil
}

// CheckFolders refuses a stdio connector that is given the data folder, or a part of it.
// Where the system has no sandbox, it refuses a folder above that too.
func CheckFolders(c *manifest.Connector, manifestDir, dataDir string) error {
	if actual, err := filepath.EvalSymlinks(dataDir); err == nil {
		dataDir = actual
	} else if !errors.Is(err, fs.ErrNotExist) { // an import may come before the first start
		return err
	}
	noSandbox := sandbox.Supported().Missing != ""
	for _, folder := range mcp.Folders(c, manifestDir) {
		if c.Enabled && (mcp.Within(dataDir, folder) || noSandbox && mcp.Within(folder, dataDir)) {
			return fmt.Errorf("the connector %s is given the folder %s, from which it could read Gatehouse's key and store in %s: "+
				"give it a narrower folder, or move the data with --data", c.Slug, folder, dataDir)
		}
	}
	return nil
}

// watchManifests reloads each manifest when it changes. A bad one leaves the last good one in force.
func (g *Gateway) watchManifests(manifests []*manifest.Manifest) {
	ctx, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	for _, m := range manifests {
		log := g.settings.Log.With().Str("manifest", m.Path).Logger()
		inForce := func() *manifest.Manifest {
			all := g.Core.Projects.Manifests()
			return all[slices.IndexFunc(all, func(other *manifest.Manifest) bool { return other.Path == m.Path })]
		}
		watching.Go(func() {
			manifest.Watch(ctx, inForce, func(changed *manifest.Manifest, err error) {
				if err == nil {
					err = g.Load(ctx, changed)
				}
				if err != nil {
					log.Error().Err(err).Msg("manifest not reloaded: the last good one stays in force")
				}
			})
		})
	}
	g.closers.add(func() { stop(); watching.Wait() })
}
