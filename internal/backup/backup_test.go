package backup_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"testing"
	"time"

	"gatehouse/internal/backup"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keyed(t *testing.T) (store.Store, *seal.Key, seal.Master) {
	s := storetest.Open(t)
	dir := t.TempDir()
	key, err := seal.Load(t.Context(), s, dir, "")
	must(t, err)
	master, err := seal.ReadMaster(dir, "")
	must(t, err)
	return s, key, master
}

func TestLargeValuesAndChangesMeanwhile(t *testing.T) {
	ctx := t.Context()
	from, key, master := keyed(t)
	large := store.Record{Key: "\x00é", Value: make([]byte, 1<<20), Expires: time.Now().Add(time.Hour).Truncate(time.Millisecond)}
	rand.Read(large.Value)
	must(t, from.Put(ctx, "unclaimed", large))
	var (
		file bytes.Buffer
		runs int
	)
	must(t, backup.Write(ctx, &file, from, key, func(ctx context.Context, w *backup.Writer) error {
		return w.CopySteady(ctx, func() error {
			runs++
			if runs > 1 {
				return nil
			}
			return from.Put(ctx, "moving", store.Record{Key: "late"})
		}, "moving")
	}))
	opened, err := backup.Open(ctx, bytes.NewReader(file.Bytes()), master)
	must(t, err)
	to := storetest.Open(t)
	must(t, opened.Restore(ctx, to, func() error { return nil }))
	got, err := to.Get(ctx, "unclaimed", large.Key)
	if err != nil || !bytes.Equal(got.Value, large.Value) || !got.Expires.Equal(large.Expires) {
		t.Errorf("got %d bytes until %v, and the error %v", len(got.Value), got.Expires, err)
	}
	if _, err := to.Get(ctx, "moving", "late"); err != nil || runs != 2 {
		t.Errorf("after %d runs, the late record: %v", runs, err)
	}
}

func TestLogTrimmedMeanwhileFailsTheBackup(t *testing.T) {
	ctx := t.Context()
	s, key, _ := keyed(t)
	must(
		t,
		errors.Join(s.Append(ctx, "log", store.Block{Position: 1}), s.Append(ctx, "log", store.Block{Position: 2}), s.Trim(ctx, "log", 1)),
	)
	err := backup.Write(ctx, io.Discard, s, key, func(ctx context.Context, w *backup.Writer) error {
		return w.CopyLog(ctx, store.Extent{Log: "log", First: 1, Last: 2})
	})
	if !errors.Is(err, backup.ErrDisturbed) {
		t.Errorf("got the error %v", err)
	}
}
