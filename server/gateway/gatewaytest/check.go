package gatewaytest

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/testenv"
)

// Decode reads JSON as a V.
func Decode[V any](t T, text string) (v V) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v, in %.2000s", err, text)
	}
	return v
}

// ReadFile returns the file at the path that these parts make.
func ReadFile(t T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	Check(t, err)
	return string(content)
}

// Contains fails the test unless text holds each of the parts.
func Contains(t T, text string, parts ...string) {
	t.Helper()
	testenv.Contains(t, text, parts...)
}

// Lacks fails the test if text holds any of the parts. What names the text in the failure.
func Lacks(t T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s holds %q", what, part)
		}
	}
}

// Equal fails the test unless got is want. What names the value in the failure.
func Equal[V comparable](t T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}

// Check ends the test if there is an error.
func Check(t T, err error) {
	t.Helper()
	testenv.Check(t, err)
}

// Eventually waits until done reports true.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	testenv.Eventually(t, what, done)
}
