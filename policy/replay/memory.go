package replay

import (
	"bytes"
	"slices"
	"strings"

	"gatehouse/internal/audit"
	"gatehouse/internal/mask"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// A callMemory is the [policy.Memory] of a recorded call. It has what is sure or, with doubtful, all that may be so.
type callMemory struct {
	replay   *Replay
	entry    *audit.Entry
	doubtful bool

	hasSteps, hasHosts bool
	steps              []policy.Step
	hosts              []string
}

// Trail implements policy.Memory.
func (m *callMemory) Trail() []policy.Step {
	if !m.hasSteps {
		m.hasSteps = true
		m.steps = m.replay.trails.read(clientOf(m.entry), m.entry.Time, m.doubtful)
	}
	return m.steps
}

// Spent implements policy.Memory.
func (m *callMemory) Spent(b *policy.Budget) policy.Amount {
	least, most := m.replay.spending.spent(purseOf(b, m.entry), m.entry.Time)
	if m.doubtful {
		return most
	}
	return least
}

// OutsideHosts implements policy.Memory.
func (m *callMemory) OutsideHosts() []string {
	if !m.hasHosts {
		m.hasHosts = true
		m.hosts = m.findHosts()
	}
	return m.hosts
}

// standIn takes the place of whatever a record has lost. It is found wherever an address would have been.
const standIn = "lost.invalid"

func (m *callMemory) findHosts() []string {
	e := m.entry
	slug, _, _ := strings.Cut(e.Action, ".")
	home := m.replay.Manifest.Connector(slug).Home(manifest.KnownConnector{Address: m.replay.Connectors[slug].Address})
	action, listed := m.replay.Actions[e.Action]
	args, err := rawjson.Parse(e.Arguments, maxDepth)
	kept := recordOf(e, err == nil && args.Kind() == '{', listed)
	switch {
	case action.ClosedWorld, !m.doubtful && (!listed || err != nil): // An action that is not known may have been exempt.
		return nil
	case !m.doubtful:
		return slices.DeleteFunc(action.OutsideHosts(home, args), func(host string) bool { return kept.changed([]byte(host)) != "" })
	case kept.endLost, kept.shortened && bytes.Contains(e.Arguments, []byte(`"{`)): // JSON in a text cannot be searched once it is cut.
		return []string{standIn}
	}
	filled := []byte(e.Arguments)
	if kept.masked {
		filled = marks.ReplaceAll(filled, []byte(" https://"+standIn+"/"))
	}
	if kept.shortened {
		filled = bytes.ReplaceAll(filled, []byte(mask.CutMark), []byte(" https://"+standIn+"/"))
	}
	args, err = rawjson.Parse(filled, maxDepth)
	if err != nil {
		return []string{standIn}
	}
	return action.OutsideHosts(home, args)
}

// doubtsOf returns what is not known of a recorded call, whose sure memory is given. Each doubt that arises is noted in the trial.
func doubtsOf(t *trial, sure *callMemory, kept record) policy.Doubts {
	e := sure.entry
	slug, _, _ := strings.Cut(e.Action, ".")
	most := &callMemory{replay: sure.replay, entry: e, doubtful: true}
	doubt := func(why string) bool {
		if why != "" {
			t.unknown[why] = true
		}
		return why != ""
	}
	return policy.Doubts{
		Condition: func(c *policy.Condition) bool { return doubt(kept.whyUnknown(e.Arguments, c.Arg)) },
		Trail: func(rule *policy.Rule) bool {
			switch {
			case !rule.AppliesAfter(slug, most):
				return false
			case !rule.Outside || len(sure.OutsideHosts()) > 0:
				return doubt(noTrail)
			case !kept.defaultsKnown:
				return doubt(noSchema)
			}
			return doubt(lostAddress)
		},
		Charge: func(c policy.Charge) bool {
			if kept.lostAmount(e, c.Budget) {
				return doubt(lostAmount)
			}
			atWorst := c
			atWorst.Left = c.Budget.Left(most.Spent(c.Budget))
			return c.Fits() && !atWorst.Fits() && doubt(noSpending)
		},
	}
}

// lostAmount reports whether the record does not show what the call takes from a budget.
func (r record) lostAmount(e *audit.Entry, b *policy.Budget) bool {
	r.defaultsKnown = true // A budget uses no defaults.
	return b.Sum != nil && r.whyUnknown(e.Arguments, b.Sum) != ""
}
