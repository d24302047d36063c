package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"gatehouse/auth"
	"gatehouse/broker/admin"
	"gatehouse/broker/listing"
	"gatehouse/policy/manifest"
	"gatehouse/server/api"
	"gatehouse/server/gateway"
)

// A keeper is where imported secrets go: a running server, or the store of one that is stopped.
type keeper interface {
	// await returns once accounts can be stored for the manifest's connectors.
	await(*manifest.Manifest) error
	accounts(*manifest.Connector) ([]listing.AccountInfo, error)
	connect(*manifest.Connector, admin.Connection) (listing.AccountInfo, error)
	close() error
}

// openKeeper changes no manifest, so that a refusal here leaves it as it was.
func (im *importer) openKeeper(m *manifest.Manifest) (keeper, error) {
	r := im.remote
	r.project = m.Project
	list, err := fetchProjects(r)
	switch local := r.via.local(); {
	case isStopped(r, err):
		return openStoreKeeper(r.cmd.Context(), im.settings, m)
	case err != nil:
		return nil, err
	case !slices.ContainsFunc(list.Projects, func(p api.Project) bool { return p.Name == m.Project }):
		return nil, exit(
			exitNotFound,
			"the server at %s has no project %q that you can open; name its manifest with --manifest, or another data folder with --data",
			r.via.URL,
			m.Project,
		)
	case local:
		return serverKeeper{r}, serverKeeper{r}.await(m)
	}
	return serverKeeper{r}, nil
}

// isStopped reports whether a request failed because the data folder has no running server.
func isStopped(r *remote, err error) bool {
	_, silent := errors.AsType[*lostError](err)
	return errors.Is(err, errNoServer) || silent && r.via.local() // a server that was killed leaves its address behind
}

type serverKeeper struct{ *remote }

// await goes by the manifest's hash, since a secret must not go to another manifest's connector of the same name.
func (k serverKeeper) await(m *manifest.Manifest) error {
	inForce, err := awaitInForce(k.remote, m)
	if inForce || err != nil {
		return err
	}
	return fmt.Errorf(
		"the server at %s is not running this %s; deploy it there, look in the server's log for why it was refused, or name the server's own with --manifest",
		k.via.URL,
		m.Path,
	)
}

func (k serverKeeper) accounts(c *manifest.Connector) ([]listing.AccountInfo, error) {
	list, err := fetchAccounts(k.remote, c.Slug)
	return list.Accounts, err
}

func (k serverKeeper) connect(c *manifest.Connector, conn admin.Connection) (listing.AccountInfo, error) {
	return storeCredential(k.remote, c.Slug, conn)
}

func (serverKeeper) close() error { return nil }

type storeKeeper struct {
	ctx     context.Context
	storage *gateway.Storage
	depot   *admin.Offline
}

func openStoreKeeper(ctx context.Context, s gateway.Settings, m *manifest.Manifest) (keeper, error) {
	s.Key = os.Getenv("GATEHOUSE_KEY")
	storage, err := gateway.OpenStorage(ctx, s)
	if err != nil {
		return nil, err
	}
	owner, err := auth.StoredOwner(ctx, storage.Store)
	if err != nil {
		return nil, errors.Join(err, storage.Close())
	}
	depot, err := admin.OpenOffline(ctx, storage.Store, storage.Key, storage.Audit, m, owner)
	if err != nil {
		return nil, errors.Join(err, storage.Close())
	}
	return storeKeeper{ctx: ctx, storage: storage, depot: depot}, nil
}

func (k storeKeeper) close() error {
	k.depot.Close()
	return k.storage.Close()
}

func (storeKeeper) await(*manifest.Manifest) error { return nil }

func (k storeKeeper) accounts(c *manifest.Connector) ([]listing.AccountInfo, error) {
	return k.depot.Accounts(c), nil
}

func (k storeKeeper) connect(c *manifest.Connector, conn admin.Connection) (listing.AccountInfo, error) {
	return k.depot.Connect(k.ctx, c, conn)
}
