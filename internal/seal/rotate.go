package seal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"gatehouse/internal/store"
)

const (
	newEnvName = "GATEHOUSE_NEW_KEY"
	// nextFileName holds a new key from before the store is sealed with it until it is in FileName.
	nextFileName = FileName + ".next"
)

// A Rotation is what Rotate did.
type Rotation struct {
	// Key is the data key, which is as it was.
	Key *Key
	// Retired is the file that keeps the old key, if that was in a file.
	Retired string
}

// Rotate seals the store's data key under a new master key: toEnv, the value of
// GATEHOUSE_NEW_KEY, or else a random one that replaces the key file. The change
// is one write. Wherever Rotate stops, the store opens and Rotate can be repeated.
func Rotate(ctx context.Context, s store.Store, dir, fromEnv, toEnv string) (done Rotation, _ error) {
	if fromEnv != "" && toEnv == "" {
		return done, fmt.Errorf("the key is in %s, so give the new one in %s: "+
			"make it with `openssl rand -base64 32`, and save it first", envName, newEnvName)
	}
	r, err := s.Get(ctx, Kind, recordKey)
	if errors.Is(err, store.ErrNotFound) {
		return done, errors.New("the store is empty and has no key to rotate; check --data or --store")
	}
	if err != nil {
		return done, err
	}
	old, err := masterFor(r.Value, dir, fromEnv)
	if err != nil {
		return done, err
	}
	next := Master{secret: randomSecret(), source: filepath.Join(dir, nextFileName)}
	if toEnv != "" {
		if next, err = parseMaster(toEnv, newEnvName); err != nil {
			return done, err
		}
	}
	if bytes.Equal(old.secret, next.secret) {
		return done, fmt.Errorf("%s holds the same key as %s; make a new one with `openssl rand -base64 32`", newEnvName, old.source)
	}
	done.Key, err = next.Unwrap(r.Value)
	if err == nil { // An earlier run has made the change already.
		return done, nil
	}
	secret, err := old.open(r.Value)
	if err != nil {
		return done, fmt.Errorf("%w; give the present key. Nothing was changed", err)
	}
	done.Key = newKey(secret)
	r.Value = next.wrap(secret)
	if toEnv != "" {
		return done, s.Put(ctx, Kind, r)
	}

	// Earlier backups open only with the old key.
	done.Retired = old.source + ".retired-" + newKey(old.secret).Digest("retired")[:8]
	if err := errors.Join(old.save(done.Retired), next.save(next.source)); err != nil {
		return done, err
	}
	if err := s.Put(ctx, Kind, r); err != nil {
		return done, err
	}
	return done, promote(next, dir)
}

// masterFor is ReadMaster, but first finishes a rotation that stopped after its write to the store.
func masterFor(wrapped []byte, dir, fromEnv string) (Master, error) {
	if fromEnv != "" {
		return ReadMaster(dir, fromEnv)
	}
	next, err := readKeyFile(filepath.Join(dir, nextFileName))
	if err == nil && next.opens(wrapped) {
		if err := promote(next, dir); err != nil {
			return Master{}, err
		}
	}
	return ReadMaster(dir, "")
}

// promote makes the key that waits in nextFileName the one in FileName.
func promote(next Master, dir string) error {
	if err := next.save(filepath.Join(dir, FileName)); err != nil {
		return err
	}
	return os.Remove(next.source)
}
