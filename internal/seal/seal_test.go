package seal_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"gatehouse/internal/seal"
	"gatehouse/internal/store/storetest"
)

func envKey(b byte) string { return base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{b}, 32)) }

func TestSealedValueOpensOnlyUnchangedAndInPlace(t *testing.T) {
	k := seal.NewRandom()
	sealed := k.Seal([]byte("hunter2"), "account/1")
	if plain, err := k.Open(sealed, "account/1"); err != nil || string(plain) != "hunter2" {
		t.Fatalf("Open = %q, %v", plain, err)
	}
	if bytes.Contains(sealed, []byte("hunter2")) || bytes.Equal(sealed, k.Seal([]byte("hunter2"), "account/1")) {
		t.Error("the sealed value gives its content away")
	}
	refuse := func(k *seal.Key, sealed []byte, context string) {
		t.Helper()
		if _, err := k.Open(sealed, context); !errors.Is(err, seal.ErrCannotOpen) {
			t.Errorf("Open(%x, %q) = %v", sealed, context, err)
		}
	}
	refuse(k, sealed, "account/2")
	refuse(seal.NewRandom(), sealed, "account/1")
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		refuse(k, changed, "account/1")
		refuse(k, sealed[:i], "account/1")
	}
}

func TestSignature(t *testing.T) {
	k := seal.NewRandom()
	signed := k.Sign("state", []byte("a?b&c\xff"))
	if payload, ok := k.Verify("state", signed); !ok || string(payload) != "a?b&c\xff" || url.QueryEscape(signed) != signed {
		t.Fatalf("Verify(%q) = %q, %v", signed, payload, ok)
	}
	if _, ok := k.Verify("csrf", signed); ok {
		t.Error("verified for another purpose")
	}
	for _, bad := range []string{"", ".", signed + "A", "A" + signed, "\n" + signed, signed[:len(signed)-1], seal.NewRandom().Sign("state", nil)} {
		if _, ok := k.Verify("state", bad); ok {
			t.Errorf("verified %q", bad)
		}
	}
}

func TestDigestDependsOnKeyPurposeAndBoundaries(t *testing.T) {
	k := seal.NewRandom()
	a := []byte("a")
	bc := []byte("bc")
	ab := []byte("ab")
	c := []byte("c")
	want := k.Digest("p", a, bc)
	for i, got := range []string{k.Digest("p", a, bc), k.Digest("p", ab, c), k.Digest("q", a, bc), seal.NewRandom().Digest("p", a, bc)} {
		if (got == want) != (i == 0) {
			t.Errorf("digest %d = %s beside %s", i, got, want)
		}
	}
}

func TestKeyFileIsMadeOnceAndCanMoveToTheEnvironment(t *testing.T) {
	s := storetest.Open(t)
	dir := t.TempDir()
	first, err := seal.Load(t.Context(), s, dir, "")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, seal.FileName)
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Fatalf("key file: %v, %v", info, err)
	}
	text, _ := os.ReadFile(path)
	for _, env := range []string{"", string(text), " " + strings.TrimSpace(string(text)) + "\r\n"} {
		again, err := seal.Load(t.Context(), s, dir, env)
		if err != nil || again.Digest("p") != first.Digest("p") {
			t.Errorf("Load with %q gave another key, or %v", env, err)
		}
	}
}

func TestRefusalChangesNothing(t *testing.T) {
	s := storetest.Open(t)
	dir := t.TempDir()
	first, err := seal.Load(t.Context(), s, dir, envKey(1))
	if err != nil {
		t.Fatal(err)
	}
	for env, want := range map[string]string{
		"":         "is missing; set GATEHOUSE_KEY",
		envKey(2):  "GATEHOUSE_KEY is not the key",
		"c2hvcnQ=": "32 bytes in base64",
		"hunter2!": "32 bytes in base64",
	} {
		_, err := seal.Load(t.Context(), s, dir, env)
		if err == nil || !strings.Contains(err.Error(), want) || env != "" && strings.Contains(err.Error(), env) {
			t.Errorf("Load with %q = %v, want %q", env, err, want)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 0 {
		t.Errorf("left %v", files)
	}
	if again, err := seal.Load(t.Context(), s, dir, envKey(1)); err != nil || again.Digest("p") != first.Digest("p") {
		t.Errorf("the right key no longer works: %v", err)
	}
}

func TestReplicasStartingTogetherAgree(t *testing.T) {
	s := storetest.Open(t)
	dir := t.TempDir()
	digests := make([]string, 8)
	var wg sync.WaitGroup
	for i := range digests {
		wg.Go(func() {
			k, err := seal.Load(t.Context(), s, dir, envKey(1))
			if err != nil {
				t.Error(err)
				return
			}
			digests[i] = k.Digest("p")
		})
	}
	wg.Wait()
	for _, d := range digests {
		if d != digests[0] {
			t.Fatalf("keys differ: %v", digests)
		}
	}
}
