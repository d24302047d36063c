package oauth

import (
	"context"
	"errors"
	"time"
)

// A refresh token may work only once, so one process at a time refreshes a login: the
// one that holds its lease. The holder keeps extending the lease. A process that waits
// takes it over once it has watched it go unextended, since its holder has then died.
const (
	// leaseTime outlasts a request to the token endpoint and the write that follows it.
	leaseTime   = 2 * stepTimeout
	extendEvery = 250 * time.Millisecond
	leasePoll   = 50 * time.Millisecond
	// abandonedAfterPolls is how many polls in a row must find a lease unchanged, which takes three seconds.
	// They are counted and not timed, because a stalled store would make a live holder look dead.
	abandonedAfterPolls = 60
)

var errLeased = errors.New("another process is refreshing it")

// A leaseWatch counts the polls in a row that have found the same lease.
type leaseWatch struct {
	lease time.Time
	polls int
}

func (w *leaseWatch) note(lease time.Time) {
	if !lease.Equal(w.lease) {
		*w = leaseWatch{lease: lease}
	}
	w.polls++
}

// awaitLease waits until this process has the lease on the stored login, or until no refresh is called for:
// another process has replaced the stale token, or the login cannot be renewed. The caller holds s.renewing.
func (s *Source) awaitLease(ctx context.Context, staleSerial int) (login Login, leased bool, err error) {
	for {
		var mustWait bool
		err := s.update(context.WithoutCancel(ctx), func(l *Login) error {
			err := s.tryLease(l, staleSerial)
			login = *l
			mustWait = errors.Is(err, errLeased)
			leased = err == nil && l.Lapsed == ""
			if mustWait && !l.Lease.Equal(s.watch.lease) {
				// The watch on a lease begins with a write that changes nothing. If the store takes
				// no writes, that fails and ends the wait, and the holder is not taken for dead.
				return nil
			}
			return err
		})
		if err != nil && !errors.Is(err, errUnchanged) && !errors.Is(err, errLeased) {
			s.watch = leaseWatch{}
			return Login{}, false, err
		}
		if !mustWait {
			return login, leased, nil
		}
		s.watch.note(login.Lease)
		select {
		case <-time.After(leasePoll):
		case <-ctx.Done():
			return Login{}, false, errLeased
		}
	}
}

// tryLease takes the lease on l, or lapses l if it has expired and cannot be renewed. It
// returns errUnchanged if l needs neither, and errLeased if a live process has the lease.
func (s *Source) tryLease(l *Login, staleSerial int) error {
	alreadyReplaced := l.Serial != staleSerial && !hasPassed(l.RenewAt)
	if l.Lapsed != "" || alreadyReplaced {
		return errUnchanged
	}
	if !l.renewable() {
		if !hasPassed(l.Expires) {
			return errUnchanged
		}
		l.Lapsed = "its login has expired"
		return nil
	}
	if time.Now().Before(l.Lease) && !s.isAbandoned(l) {
		return errLeased
	}
	l.Lease = time.Now().Add(leaseTime)
	l.LeaseHolder = s.flows.process
	return nil
}

// isAbandoned reports whether the process that holds l's lease has died.
func (s *Source) isAbandoned(l *Login) bool {
	if s.flows.SoleProcess && l.LeaseHolder != s.flows.process {
		return true
	}
	return l.Lease.Equal(s.watch.lease) && s.watch.polls >= abandonedAfterPolls
}

// keepExtendingLease shows the other processes that this one is alive and refreshing, until stop is called.
func (s *Source) keepExtendingLease(ctx context.Context) (stop func()) {
	stopped := make(chan struct{})
	extend := func(l *Login) error {
		if l.Lease.IsZero() || l.LeaseHolder != s.flows.process {
			return errUnchanged
		}
		l.Lease = time.Now().Add(leaseTime)
		return nil
	}
	go func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(extendEvery):
				_ = s.update(ctx, extend) // The next extension makes up for a failure.
			}
		}
	}()
	return func() { close(stopped) }
}

// endLease writes the outcome of a refresh over the stored login, and gives up the lease. leasedSerial is the
// login's serial when the lease was taken. It changes nothing if another process has since stored newer tokens.
func (s *Source) endLease(stored *Login, leasedSerial int, outcome Login) {
	if stored.Serial != leasedSerial {
		return
	}
	// New tokens are saved even if another process has taken over. That process had
	// only the refresh token that was spent for them, so a lapse that it noted is mistaken.
	renewed := outcome.Serial != leasedSerial
	overtaken := stored.Lapsed != "" || stored.LeaseHolder != s.flows.process
	if overtaken && !renewed {
		return
	}
	outcome.Wanted = stored.Wanted
	outcome.Lease = time.Time{}
	outcome.LeaseHolder = ""
	*stored = outcome
}
