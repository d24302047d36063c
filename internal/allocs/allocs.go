// Package allocs measures what a function allocates, for tests that bound memory.
package allocs

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// AtMost fails the test if f allocates more than so many times the size of its input, garbage included.
// It counts for the whole process, so the test must not be parallel.
func AtMost(t *testing.T, times float64, size int, f func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	got := float64(after.TotalAlloc-before.TotalAlloc) / float64(size)
	t.Logf("allocated %.2f times the %d bytes of input", got, size)
	if got > times {
		t.Errorf("want at most %v times", times)
	}
}

// Repeat joins copies of item with commas, up to about size bytes. A # in item stands for the copy's number.
func Repeat(item string, size int) string {
	var out strings.Builder
	for i := 0; out.Len() < size; i++ {
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString(strings.ReplaceAll(item, "#", strconv.Itoa(i)))
	}
	return out.String()
}
