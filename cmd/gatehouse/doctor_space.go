package main

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"gatehouse/internal/store"
)

// The names of the check of the store's room.
const diskCheck, memoryCheck = "disk", "Redis's memory"

func isSpaceCheck(d diagnosis) bool { return d.Check == diskCheck || d.Check == memoryCheck }

// diagnoseSpace has no line for a store that knows of no bound.
func diagnoseSpace(space store.Space) []diagnosis {
	check := diskCheck
	if space.InMemory {
		check = memoryCheck
	}
	switch {
	case space.Full:
		return []diagnosis{{check, checkFailed, space.Problem(), space.Remedy()}}
	case space.Low():
		return []diagnosis{{check, checkWarning, space.Problem(), space.Remedy()}}
	case space.Total == 0:
		return nil
	}
	return []diagnosis{{check, checkOK, fmt.Sprintf("%s is free", humanize.IBytes(uint64(space.Free))), ""}}
}
