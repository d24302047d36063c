package sandbox

import (
	"os"
	"strings"
	"unsafe"
)

// HideArguments blanks the values of these flags, such as "--password", in the list of processes, which no sandbox
// closes. [os.Args] keeps them. It must be called from main, before anything else has taken an argument from there.
func HideArguments(flags ...string) {
	previous := ""
	for i, shown := range os.Args {
		// On Linux, the strings of os.Args are the very memory that /proc/PID/cmdline shows.
		os.Args[i] = strings.Clone(shown)
		for _, flag := range flags {
			value, joined := strings.CutPrefix(shown, flag+"=")
			if joined || previous == flag {
				blank(value)
			}
		}
		previous = os.Args[i]
	}
}

func blank(argument string) {
	memory := unsafe.Slice(unsafe.StringData(argument), len(argument)) //nolint:gosec // HideArguments has copied it
	for i := range memory {
		memory[i] = '*'
	}
}
