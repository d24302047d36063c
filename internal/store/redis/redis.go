// Package redis is the store that replicas share: one Redis server, a primary
// found through Sentinel, or a Cluster. It must not know what the records and
// logs mean.
//
// Each kind, log and counter lies in one hash slot, and each write is one
// script, sent once. It is on disk on return, unless Options.AcceptLostWrites is set.
package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/rs/zerolog"

	"gatehouse/internal/store"
)

const (
	dialTimeout  = 2 * time.Second
	replyTimeout = 5 * time.Second
	poolSize     = 16 // connections to each primary

	namespace = "gatehouse:"
	formatKey = namespace + "format"
)

// silenceClient stops go-redis from printing to the standard error. What matters comes back as errors.
var silenceClient = sync.OnceFunc(logging.Disable)

// Options configure a Store.
type Options struct {
	// AcceptLostWrites allows a Redis that would otherwise be refused with [store.ErrMayLoseWrites].
	AcceptLostWrites bool
	Log              zerolog.Logger
}

// Store implements store.Store.
type Store struct {
	client goredis.UniversalClient
	opts   Options
	// primaries holds a *primary for each *goredis.Client that has been used.
	primaries sync.Map
	// listed holds the kinds that this process has entered in kindsKey.
	listed sync.Map
	// outOfMemory is set from a refusal for want of memory until Space finds room.
	outOfMemory atomic.Bool

	topics  store.Topics
	channel string
	sender  string // tells this process's notices from the others'

	stop   context.CancelFunc
	upkeep sync.WaitGroup
}

var _ store.Store = (*Store)(nil)

// Open connects to the Redis at a redis:// or rediss:// address, and refuses one
// that could forget what it is given. ctx covers only the opening. No error and
// no log line holds a password.
func Open(ctx context.Context, address string, opts Options) (*Store, error) {
	options, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	silenceClient()
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	// Channels are shared by all of a server's databases.
	s := &Store{opts: opts, stop: stop, sender: rand.Text(), channel: fmt.Sprint(namespace, "notices:", options.DB)}
	if err := s.open(ctx, life, options); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("open the store at %s: %w%s", options.Addrs[0], err, adviceFor(err))
	}
	s.upkeep.Go(func() { store.Every(life, inspectEvery, s.inspectAll) })
	s.upkeep.Go(func() { store.Every(life, sweepEvery, s.sweep) })
	return s, nil
}

func (s *Store) open(ctx, life context.Context, options *goredis.UniversalOptions) error {
	if err := s.connect(ctx, options); err != nil {
		return err
	}
	// A full store must open, or nothing could be archived out of it.
	err := s.Ping(ctx)
	if err != nil && !errors.Is(err, store.ErrFull) {
		return err
	}
	if err := s.raiseFormat(ctx); err != nil {
		return err
	}
	s.warnOfLoss(ctx)
	return s.listen(ctx, life)
}

// connect tells a Cluster from a single server by asking it.
func (s *Store) connect(ctx context.Context, options *goredis.UniversalOptions) error {
	s.client = goredis.NewUniversalClient(options)
	single, isSingle := s.client.(*goredis.Client)
	if isSingle {
		info, err := readInfo(ctx, single)
		if err != nil || info["cluster_enabled"] != "1" {
			return err
		}
		_ = single.Close() // it has only read
		s.client = goredis.NewClusterClient(options.Cluster())
	}
	if options.DB != 0 {
		return errors.New("a Cluster has only database 0: remove the number from the address")
	}
	return nil
}

// adviceFor says what to do about an error met while opening, where the error itself does not.
func adviceFor(err error) string {
	text := err.Error()
	switch {
	case strings.Contains(text, "NOAUTH"), strings.Contains(text, "WRONGPASS"):
		return "; check the user and password, as in redis://USER:PASSWORD@host, and sentinel_password for Sentinels"
	case strings.Contains(text, "NOPERM"):
		return "; give the Redis user `~gatehouse:* &gatehouse:* +@all -@dangerous +info +config|get`"
	case strings.Contains(text, "x509:"):
		return "; name the CA that signed Redis's certificate with ?ca_file=FILE, and use a host that the certificate names"
	case errors.Is(err, errUnreachable):
		return "; check that Redis is running there, and that the address starts with rediss:// only if it uses TLS"
	}
	return ""
}

// raiseFormatScript raises the stored format to ARGV[1], never lowers it, and returns what it was.
var raiseFormatScript = goredis.NewScript(`
local format = tonumber(redis.call('GET', KEYS[1]) or 0)
if format < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], ARGV[1]) end
return format`)

// raiseFormat marks the store as being of this version's format, and refuses one of a newer format.
func (s *Store) raiseFormat(ctx context.Context) error {
	var format int
	err := s.onPrimary(ctx, formatKey, func(c *goredis.Client) (err error) {
		format, err = raiseFormatScript.Run(ctx, c, []string{formatKey}, store.Format).Int()
		return err
	})
	if err != nil {
		return err
	}
	return store.CheckFormat(format)
}

// slotKey returns the key of one part of a kind or a log. The braces are a hash tag, which keeps
// all the parts in one slot of a Cluster, so that one script can change them together.
func slotKey(category, name, part string) string {
	return namespace + "{" + category + "/" + name + "}:" + part
}

// Close implements store.Store. It may be called more than once.
func (s *Store) Close() error {
	s.stop()
	err := s.client.Close()
	s.upkeep.Wait()
	if errors.Is(err, goredis.ErrClosed) {
		return nil
	}
	return err
}
