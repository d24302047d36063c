package broker

import (
	"errors"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/policy/guardrail"
)

// This file writes calls to the audit log. A held call has its record from when it was held, so
// for an approved one only outcomes are added, and a refusal is recorded by cancelling its request.

// maxActionName is how many bytes of a name that the caller made up are recorded.
const maxActionName = 200

// recordStart records a call that is about to leave. For a write, and for
// any call that a person let through, it returns only once that is on disk. After an error the call must not be sent.
func (c *call) recordStart() error {
	var err error
	if c.held != nil {
		outcome := c.outcome(callstatus.Running, "")
		if c.held.Edit != nil {
			outcome.EditedBy = c.held.Edit.By
			outcome.Edited = c.auditRecord(nil)
		}
		err = c.broker.Audit.FinishDurably(outcome)
	} else {
		// The sync of this record also puts the count of a pass's calls on disk.
		err = c.broker.Audit.Record(c.auditRecord(nil), !c.action.Reads() || c.pass != nil)
	}
	c.sent = err == nil
	return err
}

// recordOutcome records how a recorded call ended.
func (c *call) recordOutcome(result *Result) {
	outcome := c.outcome(result.Status, result.Reason)
	outcome.Duration = time.Since(c.began)
	if c.held != nil {
		// The log hears before the request does, so that no crash leaves the log behind. An outcome that fails stays queued.
		_ = c.broker.Audit.FinishDurably(outcome)
		return
	}
	if result.awaitsInput && !c.action.Reads() {
		// The write may never finish. If a later round finishes it, that round has its own record.
		outcome.Status = callstatus.Unknown
	}
	c.broker.Audit.Finish(outcome)
}

func (c *call) outcome(status callstatus.Status, reason string) audit.Outcome {
	outcome := audit.Outcome{ExecutionID: c.id, Project: c.project.Project, Status: status, Reason: reason}
	if c.held != nil {
		outcome.ApprovedBy = c.held.ApprovedBy()
		outcome.ApprovedAt = c.held.LastVoted()
		outcome.Confirmed = c.held.Confirmed()
	}
	return outcome
}

// refuse counts a refused call against the rate limits, and records it. If a limit is used up, that refusal takes its place.
func (c *call) refuse(refusal *Result) *Result {
	if limits := c.rateLimits(); limits != nil {
		usedUp := c.broker.Rates.CountRefused(c.broker.life, limits, new(c.forLimits()))
		if usedUp != nil {
			return c.recordInBulk(c.rateLimited(usedUp))
		}
	}
	return c.recordEnded(refusal)
}

// recordLimited records a refusal from countRates.
func (c *call) recordLimited(refusal *Result) *Result {
	if refusal.Reason == ReasonRateLimited {
		return c.recordInBulk(refusal)
	}
	return c.recordEnded(refusal)
}

// recordEnded records a call that ends without leaving, and returns its result. That stands even if the record cannot be written.
func (c *call) recordEnded(result *Result) *Result {
	if c.held != nil {
		return result
	}
	err := c.broker.Audit.Record(c.auditRecord(result), false)
	if surelyUnrecorded(err) {
		return c.recordInBulk(result)
	}
	if err != nil {
		c.broker.Log.Error().Err(err).Str("execution_id", c.id).Msg("could not record a refused call")
	}
	return result
}

// recordInBulk is recordEnded for what may come in floods. Such calls are recorded together, as a count.
func (c *call) recordInBulk(result *Result) *Result {
	if c.held == nil {
		c.broker.Audit.RateLimited(c.auditRecord(result))
	}
	return result
}

// surelyUnrecorded reports whether a failure to record a call has left no record of it.
func surelyUnrecorded(err error) bool {
	return errors.Is(err, audit.ErrAllowance) || errors.Is(err, store.ErrFull)
}

// refuseUnrecorded ends a call whose record could not be written. If it surely has none,
// it uses up no long rate limit, and is counted in a record that is written once the store takes it.
func (c *call) refuseUnrecorded(err error) *Result {
	if !surelyUnrecorded(err) {
		return c.storeFailed(err)
	}
	c.uncount()
	if errors.Is(err, store.ErrFull) {
		return c.recordInBulk(c.storeFailed(err))
	}
	return c.recordInBulk(c.allowanceUsedUp())
}

// refuseUnstored ends a call whose budget or trail could not be written. It has no record yet, and uses up no long rate limit.
func (c *call) refuseUnstored(err error) *Result {
	c.uncount()
	return c.recordInBulk(c.storeFailed(err))
}

// auditRecord returns the call's record. Ended is the call's result if it goes no further, and otherwise nil.
func (c *call) auditRecord(ended *Result) *audit.Call {
	record := &audit.Call{
		ExecutionID: c.id,
		Project:     c.caller.Project,
		Caller:      c.caller.Name(),
		Agent:       c.caller.Agent,
		Client:      c.caller.Client,
		Action:      c.actionName(),
		Arguments:   c.args.JSON,
		Redacted:    c.redactedArguments(),
		Secrets:     c,
		Decision:    string(c.decision.Verdict),
		Source:      string(c.decision.Source),
		Rule:        c.decision.Rule.String(),
		RuleIndex:   c.decision.Rule.Index,
	}
	if c.project != nil {
		record.Project = c.project.Project
		record.Manifest = c.project.Hash
	}
	if c.account != nil {
		record.Account = audit.Account(c.account.Ref())
	}
	if c.action != nil {
		record.Risk = string(c.action.Risk)
	}
	if c.decision.Source == policy.SourcePass {
		record.ApprovedBy = []string{c.pass.GivenBy.Name}
	}
	if ended != nil {
		record.Status = ended.Status
		record.Reason = ended.Reason
	}
	return record
}

// actionName returns the action's full name. Where no action was found it is the caller's own word, so it is cut and masked.
func (c *call) actionName() string {
	switch {
	case c.action != nil:
		return c.action.FullName
	case c.connector != nil:
		return audit.MaskText(c.knownAction().String(), maxActionName, c)
	}
	return audit.MaskText(c.name.Action, maxActionName, c)
}

// FindSecrets implements audit.Finder. It knows the credential of the call's account or,
// where none was chosen, those of all the accounts that the caller could have meant.
func (c *call) FindSecrets(text string) []audit.Span {
	if text == "" {
		return nil
	}
	if c.secrets == nil {
		c.secrets = c.secretFinder()
	}
	return c.secrets.FindSecrets(text)
}

func (c *call) secretFinder() *guardrail.Finder {
	pool := c.broker.Pool
	switch {
	case c.connection != nil && c.account != nil:
		return pool.SecretsOf(c.connection, c.connector, c.account)
	case c.project != nil:
		return pool.SecretsInReach(c.project, c.caller)
	}
	return pool.SecretsInReach(c.broker.Projects.Named(c.caller.Project), c.caller)
}
