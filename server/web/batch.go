package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/internal/callstatus"
)

const batchPath = approvalsPath + "batch/"

// A batchView is the page of one client's pending requests.
type batchView struct {
	// ID is the batch's, and State changes whenever a request joins it or leaves it.
	ID, State string
	// First is the oldest request, which stands for all in what they share. It is nil if none is waiting.
	First *inbox.Approval
	// Count counts the requests that are shown, and Later those for which the page has no room yet.
	Count, Later int
	// OneAccount is set where all the requests have the same project and account.
	OneAccount bool
	Groups     []*batchGroup
	// Tickable counts the checkboxes.
	Tickable int
	// WithOthers counts the client's pending requests that the person can see and cannot decide.
	WithOthers int
	// Run is the person's approval that is going on, or that has just ended. It may be nil.
	Run *runView
	// Passkey is nil unless approving one of the requests takes one.
	Passkey *passkeyStanding
	// Denied is how many requests the person has just denied.
	Denied       int
	Draft, Error string
}

// A runView tells how far a person's approval of several requests has come.
type runView struct {
	*inbox.Progress
	Succeeded int
	// WithOthers counts the requests that have this person's approval and need another's.
	WithOthers int
	// NotStarted counts the requests that are still pending without this person's approval.
	NotStarted int
	// Stopper is the request at which the run stopped, or nil.
	Stopper *requestRow
}

func (p *Pages) batchForm(v *visit) error { return p.showBatch(v, nil) }

func (p *Pages) showBatch(v *visit, failure error) error {
	ctx := v.r.Context()
	person := v.session.Person
	batch := approval.BatchID(v.r.PathValue("batch"))
	view := &batchView{ID: string(batch), Draft: p.draftNote(v)}
	view.Denied, _ = strconv.Atoi(v.r.URL.Query().Get("denied"))

	// The run is read before the requests, so that none of them is shown as waiting once the run is shown as over.
	progress, err := p.core.Inbox.Progress(ctx, person, batch, v.r.URL.Query().Get("run"))
	if err != nil {
		return err
	}
	if progress != nil {
		view.Run = newRunView(progress, person.User)
	}
	if progress != nil && progress.Active() && failure == nil {
		v.w.Header().Set("Refresh", "1; url="+runURL(v, progress.ID))
		p.render(v, http.StatusOK, "batch", view)
		return nil
	}

	requests, total, err := p.core.Inbox.Batch(ctx, person, batch)
	if err != nil {
		return err
	}
	view.State = batchState(requests)
	view.Passkey = p.passkeyStandingFor(v, requests...)
	view.Count = len(requests)
	view.Later = total - len(requests)
	view.WithOthers = p.core.Inbox.CountVisible(person, batch) - total
	if len(requests) > 0 {
		view.layOut(requests, p.core.Inbox.LookalikesFor(person))
	}
	if failure != nil {
		view.keepTicks(v.r.PostForm["id"])
	}
	p.render(v, p.formStatus(v, failure, &view.Error), "batch", view)
	return nil
}

func runURL(v *visit, runID string) string {
	return v.r.URL.EscapedPath() + "?run=" + url.QueryEscape(runID)
}

func newRunView(progress *inbox.Progress, user string) *runView {
	run := &runView{Progress: progress}
	for _, a := range progress.Requests {
		switch {
		case a.Status == callstatus.OK:
			run.Succeeded++
		case a.Status == callstatus.Pending && a.VotedBy(user):
			run.WithOthers++
		case a.Status == callstatus.Pending && a.ID != progress.StoppedAt:
			run.NotStarted++
		}
		wasCutOff := progress.Interrupted() && run.Stopper == nil && a.Status != callstatus.OK
		if a.ID == progress.StoppedAt || wasCutOff {
			run.Stopper = &requestRow{Request: a.Request, Badge: badgeOf(a.Request)}
		}
	}
	return run
}

// decideBatch takes the form of a batch's page. The decision covers exactly the ids that were ticked.
func (p *Pages) decideBatch(v *visit) error {
	ctx := v.r.Context()
	person := v.session.Person
	batch := approval.BatchID(v.r.PathValue("batch"))
	if v.wantsPrompt() {
		return v.sendPrompt(p.promptToApproveBatch(v, batch))
	}
	approves, err := v.approves()
	if err != nil {
		return err
	}
	ticked := v.r.PostForm["id"]
	if v.field("pass") != "" || v.r.PostForm.Has("arguments") {
		return p.showBatch(v, &problem{http.StatusBadRequest, "a pass or an edit is made on a request's own page, so nothing was done"})
	}
	if !approves {
		return p.denyBatch(v, batch, ticked)
	}
	if _, err := p.core.Inbox.CheckChoice(ctx, person, batch, ticked); err != nil {
		return p.showBatch(v, err)
	}
	// This comes before the run, so that the page after it never has these ticked.
	if err := p.core.Inbox.LeaveUnticked(ctx, person, batch, v.unticked()); err != nil {
		return p.showBatch(v, err)
	}
	runID, err := p.core.Broker.ApproveBatch(ctx, person, batch, ticked, v.field(answerField))
	if err != nil {
		return p.showBatch(v, err)
	}
	return v.redirect(runURL(v, runID))
}

// denyBatch leaves the other requests as they were, ticks included: to deny a few and then approve the rest is the usual way.
func (p *Pages) denyBatch(v *visit, batch approval.BatchID, ticked []string) error {
	denied, late, err := p.core.Inbox.DenyBatch(v.r.Context(), v.session.Person, batch, ticked, v.field("note"))
	if err == nil && late > 0 {
		err = &problem{
			http.StatusConflict,
			english.Plural(late, "request", "") + " had been approved meanwhile, and could not be denied. " +
				"The inbox has the outcome. Any others were denied",
		}
	}
	if err != nil {
		return p.showBatch(v, err)
	}
	return v.redirect(v.r.URL.EscapedPath() + "?denied=" + strconv.Itoa(denied))
}

// unticked returns the ids that had a checkbox on the page, and were not ticked.
func (v *visit) unticked() []string {
	shown := v.r.PostForm["shown"]
	shown = slices.Clone(shown[:min(len(shown), inbox.MaxBatch)])
	return slices.DeleteFunc(shown, func(id string) bool { return slices.Contains(v.r.PostForm["id"], id) })
}
