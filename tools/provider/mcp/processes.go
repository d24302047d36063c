package mcp

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gatehouse/tools"
)

// DefaultMaxProcesses applies where Options leaves MaxProcesses at zero.
const DefaultMaxProcesses = 256

// FewestProcesses is the lowest limit that works: one process for calls, and one for listing.
const FewestProcesses = 2

const (
	// fewestAtConnector is the least that one caller may have at one connector, if their own limit is no lower.
	fewestAtConnector = 16
	// longIdle is how long a caller's only process must have been idle before it is ended for a caller who has none.
	longIdle = time.Minute
	// exitTimeout is how long a new process waits for the one that it replaces, which is killed well before that.
	exitTimeout = 10 * time.Second
)

// limits bound a count for one caller at one connector, for one caller, and for everyone.
type limits struct{ connector, caller, all int }

// processLimits divides the processes between calls and listings. A quarter is kept for listings,
// so that they neither end a process that holds a caller's state nor keep a call waiting.
func processLimits(opts Options) (calls, listings limits) {
	all := max(cmp.Or(opts.MaxProcesses, DefaultMaxProcesses), FewestProcesses)
	caller := min(max(cmp.Or(opts.MaxCallerProcesses, all/4), FewestProcesses), all)
	connector := max(caller/4, min(caller, fewestAtConnector))
	listings = limits{connector: max(connector/4, 1), caller: max(caller/4, 1), all: max(all/4, 1)}
	calls = limits{connector: connector - listings.connector, caller: caller - listings.caller, all: all - listings.all}
	return calls, listings
}

// A slot is a session's right to one process. It lasts until the process has exited, which is later than the session's end.
type slot struct {
	session *session
	// holder is the caller who started the process, or the project once other callers have used it too.
	holder tools.Holder
	// replaces is the slot whose process must exit before this one's starts, and replacedBy is the reverse. Both may be nil.
	replaces, replacedBy *slot
	// stuck is set once the process has outlasted exitTimeout. It still counts, but nothing waits for it again.
	stuck bool
	freed chan struct{}
}

// A processTable holds the slots of the processes that serve calls. The provider's mutex guards it.
type processTable struct {
	limits limits
	slots  map[*slot]bool
	// changed, unless it is nil, is closed when a slot may have become free.
	changed chan struct{}
}

// findSlot returns nil if a new process fits the limits, or else the slot that it can take over, or else a tools.NoRoom
// error. Each scope lies within the next, so taking a slot from the first full scope satisfies all of them.
func (table *processTable) findSlot(t *tools.Target, req sessionRequest) (*slot, error) {
	own := func(s *slot) bool { return s.holder == req.holder }
	ownHere := func(s *slot) bool { return own(s) && s.session.target.Connector.Slug == t.Connector.Slug }
	anyones := func(*slot) bool { return true }
	switch {
	case table.count(ownHere) >= table.limits.connector:
		found := table.evictable(req, ownHere)
		return found, unlessFound(found, true, "the %d processes that you may have there are all in use", table.limits.connector)
	case table.count(own) >= table.limits.caller:
		found := table.evictable(req, own)
		return found, unlessFound(found, true, "the %d local processes that you may have are all in use", table.limits.caller)
	case table.count(anyones) >= table.limits.all:
		found := table.evictableFromAnyone(req)
		return found, unlessFound(found, false, "the %d local processes that this server may run are all in use", table.limits.all)
	}
	return nil, nil
}

// unlessFound returns the error for a full scope, unless a slot was found to take over.
func unlessFound(found *slot, own bool, why string, limit int) error {
	if found != nil {
		return nil
	}
	return tools.NoRoom(own, fmt.Sprintf(why, limit))
}

// count returns how many processes the slots in a scope can have at once. A slot and its replacement never both have one.
func (table *processTable) count(inScope func(*slot) bool) int {
	n := 0
	for s := range table.slots {
		if inScope(s) && (s.replacedBy == nil || !inScope(s.replacedBy)) {
			n++
		}
	}
	return n
}

// evictable returns the slot in a scope that is best taken over, or nil: one whose process is leaving anyway, or else an idle one.
func (table *processTable) evictable(req sessionRequest, inScope func(*slot) bool) *slot {
	var best *slot
	for s := range table.slots {
		switch {
		case s.replaces != nil || s.replacedBy != nil || s.stuck || !inScope(s):
			continue
		case s.session.life.Err() != nil:
			return s
		case s.session.users > 0 || req.renewal:
			continue
		case best == nil || s.session.lessNeededThan(best.session):
			best = s
		}
	}
	return best
}

// evictableFromAnyone is evictable for a gateway that is full. It takes another caller's process only while that evens out
// what they have, or for a caller who has none. So no caller can go on ending other people's processes.
func (table *processTable) evictableFromAnyone(req sessionRequest) *slot {
	leaving := table.evictable(req, func(s *slot) bool { return s.session.life.Err() != nil })
	if leaving != nil {
		return leaving
	}
	held := map[tools.Holder]int{}
	for s := range table.slots {
		if s.replacedBy == nil {
			held[s.holder]++
		}
	}
	most := 0
	for s := range table.slots {
		if s.session.users == 0 && s.replacedBy == nil {
			most = max(most, held[s.holder])
		}
	}
	mine := held[req.holder]
	return cmp.Or(
		table.evictable(req, func(s *slot) bool { return held[s.holder] == most && most > mine+1 }),
		table.evictable(req, func(s *slot) bool { return s.holder == req.holder }),
		table.evictable(req, func(s *slot) bool { return mine == 0 && time.Since(s.session.lastUsed) >= longIdle }),
	)
}

// add gives a session its slot, in place of another unless that is nil.
func (table *processTable) add(s *session, holder tools.Holder, replaces *slot) {
	s.slot = &slot{session: s, holder: holder, replaces: replaces, freed: make(chan struct{})}
	if replaces != nil {
		replaces.replacedBy = s.slot
	}
	table.slots[s.slot] = true
}

// remove frees the slot of a process that has exited or never started.
func (table *processTable) remove(s *slot) {
	if s.replaces != nil {
		s.replaces.replacedBy = nil
	}
	if s.replacedBy != nil {
		s.replacedBy.replaces = nil
	}
	delete(table.slots, s)
	close(s.freed)
	table.wake()
}

// nextChange returns a channel that is closed when it is worth looking for a slot again.
func (table *processTable) nextChange() <-chan struct{} {
	if table.changed == nil {
		table.changed = make(chan struct{})
	}
	return table.changed
}

// wake tells the calls that wait for a slot to look again.
func (table *processTable) wake() {
	if table.changed != nil {
		close(table.changed)
		table.changed = nil
	}
}

// launch starts the session's process, once the one that it replaces and any earlier one of its own have exited.
func (s *session) launch(ctx context.Context) (transport, error) {
	waiting, cancel := context.WithTimeout(ctx, exitTimeout)
	defer cancel()
	if err := s.awaitReplaced(waiting); err != nil {
		return nil, err
	}
	exited := s.awaitExit(waiting)
	if !exited {
		return nil, fmt.Errorf("its last process has not exited: %w", waiting.Err())
	}
	started, err := startProcess(ctx, s)
	if err != nil {
		return nil, err
	}
	s.exited = started.(*pipeTransport).exited
	s.provider.processCount.Add(1)
	return started, nil
}

// awaitReplaced waits until the process whose slot this session takes over, if there is one, has exited.
func (s *session) awaitReplaced(ctx context.Context) error {
	if s.slot == nil {
		return nil
	}
	p := s.provider
	p.mu.Lock()
	replaced := s.slot.replaces
	p.mu.Unlock()
	if replaced == nil {
		return nil
	}
	select {
	case <-replaced.freed:
		return nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	replaced.stuck = s.life.Err() == nil
	return fmt.Errorf("the process that was ended to make room for it has not exited: %w", ctx.Err())
}

// awaitExit reports whether the session has no process by the time that ctx ends.
func (s *session) awaitExit(ctx context.Context) bool {
	if s.exited == nil {
		return true
	}
	select {
	case <-s.exited:
	case <-ctx.Done():
		return false
	}
	s.exited = nil
	s.provider.processCount.Add(-1)
	return true
}

// freeProcessSlot gives back the slot or the turn of a session that has ended, once its process has exited.
func (s *session) freeProcessSlot() {
	p := s.provider
	s.awaitExit(p.life)
	if s.endTurn != nil {
		s.endTurn()
	}
	if s.slot != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.processes.remove(s.slot)
	}
}

// Processes counts the stdio servers that have been started and have not exited.
func (p *Provider) Processes() int { return int(p.processCount.Load()) }

// ProcessesEvicted counts the idle stdio servers that have been ended to make room for others.
func (p *Provider) ProcessesEvicted() int { return int(p.evictions.Load()) }
