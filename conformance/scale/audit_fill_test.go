package scale

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"gatehouse/internal/audit"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/postgres"
	"gatehouse/internal/store/sqlite"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// The log's shape. Callers and connectors are drawn by Zipf's law, so a few are
// everywhere and most are rare.
const (
	auditCallers, auditConnectors = 1000, 40
	auditChains                   = 5
	// slowLag is how many calls of its writer pass before a timed-out call ends.
	slowLag = 3000
	// rareCaller makes only the log's first call, whose id is oldestCall.
	rareCaller, oldestCall = "user:once@example.com", "OLDESTCALLOLDESTCALLOLDEST"
)

// fillAudit writes calls into a stopped gateway's store, through the gateway's own writer, and returns the time at
// which half were written. The store is in the data folder, unless there is a server.
func fillAudit(b *testing.B, data string, server *testenv.Postgres, calls int) (midway time.Time) {
	var db store.Store
	var err error
	masterKey := ""
	auditWriters := 2
	if server == nil {
		db, err = sqlite.Open(b.Context(), data)
	} else {
		// Filling would take hours if each commit waited for the disk, or held as few calls.
		db, err = postgres.Open(b.Context(), server.URL+"?synchronous_commit=off", postgres.Options{AcceptLostWrites: true})
		masterKey = gatewaytest.Key
		auditWriters = 40
	}
	gatewaytest.Check(b, err)
	key, err := seal.Load(b.Context(), db, data, masterKey)
	gatewaytest.Check(b, err)
	for chain := range auditChains {
		log, err := audit.Open(b.Context(), db, key, zerolog.Nop())
		gatewaytest.Check(b, err)
		if chain == 0 {
			gatewaytest.Check(
				b,
				log.Record(
					&audit.Call{
						ExecutionID: oldestCall,
						Project:     "default",
						Caller:      rareCaller,
						Client:      "Once",
						Action:      "system0.get_item",
						Arguments:   []byte(`{"query":"the oldest call"}`),
						Status:      "denied",
					},
					false,
				),
			)
		}
		if chain == auditChains/2 {
			midway = time.Now()
		}
		var writers errgroup.Group
		for w := range auditWriters {
			writers.Go(func() error {
				return writeCalls(
					log,
					rand.New(rand.NewPCG(uint64(chain), uint64(w))),
					calls/auditChains/auditWriters,
					chain >= auditChains/2,
				)
			})
		}
		gatewaytest.Check(b, errors.Join(writers.Wait(), log.Close()))
	}
	gatewaytest.Check(b, db.Close())
	return midway
}

// writeCalls makes 88% ok, 5% error, 5% denied and 2% held. Among recent
// calls, one held call in ten is still pending, and one in 10,000 has no outcome.
func writeCalls(log *audit.Log, random *rand.Rand, n int, recent bool) error {
	callers := rand.NewZipf(random, 1.1, 2, auditCallers-1)
	connectors := rand.NewZipf(random, 1.3, 1, auditConnectors-1)
	slow := map[int]audit.Outcome{}
	for i := range n {
		c := auditCall(callers.Uint64(), connectors.Uint64(), random)
		end := audit.Outcome{
			ExecutionID: c.ExecutionID,
			Project:     c.Project,
			Status:      "ok",
			Duration:    time.Duration(random.IntN(900)) * time.Millisecond,
		}
		switch draw := random.IntN(10_000); {
		case draw == 0 && recent:
			end.Status = ""
		case draw <= 20 && recent:
			c.Status = "pending_approval"
			end.Status = ""
		case draw <= 30:
			c.Status = "pending_approval"
			end.Status = "expired"
		case draw <= 200:
			c.Status = "pending_approval"
			end.ApprovedBy = []string{fmt.Sprintf("user:lead%d@example.com", draw%20)}
		case draw <= 700:
			c.Decision = "block"
			c.Status = "denied"
			c.Reason = "policy_block"
			end.Status = ""
		case draw <= 1190:
			end.Status = "error"
		case draw <= 1200:
			end.Status = "unknown"
			end.Reason = "timeout"
			slow[i+slowLag] = end
			end.Status = ""
		}
		if err := log.Record(c, false); err != nil {
			return err
		}
		for _, o := range []audit.Outcome{end, slow[i]} {
			if o.Status != "" {
				log.Finish(o)
			}
		}
	}
	return nil
}

func auditCall(caller, connector uint64, random *rand.Rand) *audit.Call {
	c := &audit.Call{
		ExecutionID: audit.NewID(),
		Project:     "default",
		Caller:      fmt.Sprintf("user:person%d@example.com", caller),
		Client:      []string{"Claude Code", "Codex", "Cursor", fmt.Sprint("script ", caller)}[caller%4],
		Action:      fmt.Sprintf("system%d.get_item_%d", connector, random.IntN(30)),
		Risk:        "read",
		Account: audit.Account{
			ConnectionID: fmt.Sprintf("conn_shared%020d", connector),
			Label:        fmt.Sprint("shared-", connector),
			OwnerType:    "project",
		},
		Decision: "always_run",
		Source:   "connector",
		Rule:     "gatehouse.yaml:12",
		Manifest: "9f86d081884c7d65",
		Arguments: fmt.Appendf(
			nil,
			`{"id":%d,"fields":["subject","status"],"query":"printer on floor %d"}`,
			random.IntN(1e6),
			random.IntN(40),
		),
	}
	switch {
	case caller%10 == 0:
		c.Caller = fmt.Sprint("agent:bot", caller)
		c.Agent = fmt.Sprint("bot", caller)
	case connector%2 == 1:
		c.Account = audit.Account{ConnectionID: fmt.Sprintf("conn_%013d%013d", caller, connector), Label: "mine", OwnerType: "member"}
	}
	return c
}
