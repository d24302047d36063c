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

// KeepsAtMost is AtMost for what is still in use once f has returned.
func KeepsAtMost(t *testing.T, times float64, size int, f func()) {
	t.Helper()
	before := inUse()
	f()
	got := (inUse() - before) / float64(size)
	if got > times {
		t.Errorf("%.2f times the %d bytes of input are kept, want at most %v", got, size, times)
	}
}

func inUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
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
