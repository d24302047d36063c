package broker

import (
	"slices"
	"sync"

	"gatehouse/internal/errkind"
)

// maxRuns is how many runs one person may have going on in one process.
const maxRuns = 8

// A runSet holds the ids of the runs that this process is working through, by person. The zero value is empty.
type runSet struct {
	mu     sync.Mutex
	byUser map[string][]string
}

// add reports false if the run is going on already, as after a double tap, or if there is an error.
func (s *runSet) add(user, id string) (isNew bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.byUser[user], id) {
		return false, nil
	}
	if len(s.byUser[user]) >= maxRuns {
		return false, errkind.Errorf(
			errkind.ErrConflict,
			"You have %d batches running, so nothing was done. Try again when one has ended.",
			maxRuns,
		)
	}
	if s.byUser == nil {
		s.byUser = map[string][]string{}
	}
	s.byUser[user] = append(s.byUser[user], id)
	return true, nil
}

func (s *runSet) remove(user, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byUser[user] = slices.DeleteFunc(s.byUser[user], func(other string) bool { return other == id })
}
