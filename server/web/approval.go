package web

import (
	"html/template"
	"io"
	"slices"
	"strings"

	"gatehouse/broker"
	"gatehouse/broker/admin"
	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/broker/pass"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
)

const (
	// maxShownResult bounds the result on the page. Arguments have no such bound, since they are what is being approved.
	maxShownResult = 256 << 10
	// maxLookalikes is how many possible duplicates are listed.
	maxLookalikes = 3
)

// An approvalView is a request's page.
type approvalView struct {
	*inbox.Approval
	Badge statusBadge
	// State changes whenever someone decides on the request.
	State string
	// ManifestChanged says that the manifest in force is not the one that held the call.
	ManifestChanged bool
	// CanOpenRecords says that the audit log shows this person the requester's calls.
	CanOpenRecords bool
	// Arguments is nil once the request has been dropped.
	Arguments *argumentsView
	// Original holds the arguments from before an edit, as JSON.
	Original string
	Awaited  []awaited
	Answer   *answerView
	// Lookalikes holds the newest few of LookalikeCount.
	Lookalikes     []requestRow
	LookalikeCount int
	// InBatch counts the requests of the same client that the person can decide, this one among them.
	InBatch int
	// Next is the oldest other request that the person can decide, and Waiting counts those. They are set once this one is decided.
	Next    *inbox.Approval
	Waiting int
	// GivenPass is the pass that was given with the request, while that is in force.
	GivenPass *inbox.Pass

	// EditForm, PassForm and Allow are nil where that is not offered.
	EditForm *editForm
	PassForm *passForm
	Allow    *admin.AllowDraft
	// OffersRule gives a link in place of Allow. WhyNoRule is for a person who has followed that in vain.
	OffersRule bool
	WhyNoRule  string
	// Passkey is nil unless approving takes one.
	Passkey *passkeyStanding
	// Draft is the note of a decision that has not been made yet.
	Draft, Error string
}

func (view *approvalView) writeLargePart(w io.Writer) { view.Arguments.write(w) }

// HeldByTrail reports whether what the client had read caused the hold. That is then shown before the decision.
func (view *approvalView) HeldByTrail() bool { return view.Cause != nil && len(view.Cause.After) > 0 }

// A passForm holds the fields for giving a pass.
type passForm struct {
	Lengths  []pass.Length
	Chosen   string
	Fixable  []fixChoice
	MaxCalls int
	// FollowsTrail says that the client's trail caused the hold. Hosts has the outside ones that the call opens, unless AnyHost is chosen.
	FollowsTrail bool
	Hosts        []string
	AnyHost      bool
}

// awaited is the approvals that one rule still needs.
type awaited struct {
	Missing int
	From    string
}

// answerView is a call's result as the requester sees it.
type answerView struct {
	Texts    []template.HTML
	Whole    template.HTML
	TooLarge bool
}

func (p *Pages) approvalForm(v *visit) error { return p.showApproval(v, nil) }

func (p *Pages) showApproval(v *visit, failure error) error {
	a, err := p.core.Inbox.Approval(v.r.Context(), v.session.Person, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	view := &approvalView{Approval: a, Badge: p.badge(a), State: p.requestState(a), Draft: p.draftNote(v)}
	if inForce := p.core.Projects.Named(a.Project); inForce != nil {
		view.ManifestChanged = inForce.Hash != a.Manifest
		view.CanOpenRecords = a.Mine || inForce.ManagedBy(v.session.Person)
	}
	if a.Args != nil {
		view.Arguments, err = planArguments(a.Args)
		if err != nil {
			return err
		}
	}
	if a.Status == callstatus.Pending {
		p.describePending(v, view)
	} else if err := p.describeDecided(v, view); err != nil {
		return err
	}
	if a.CanDecide {
		p.addChoices(v, view)
	} else {
		p.addNext(v, view)
	}
	if a.Status == callstatus.Running && failure == nil {
		v.w.Header().Set("Refresh", "1; url="+v.r.URL.EscapedPath())
	}
	p.render(v, p.formStatus(v, failure, &view.Error), "approval", view)
	return nil
}

// badge is badgeOf, and also knows of requests that wait for their turn in a batch.
func (p *Pages) badge(a *inbox.Approval) statusBadge {
	if a.Status == callstatus.Pending && p.core.Inbox.Queue.IsQueued(a.Request) {
		return queuedBadge()
	}
	return badgeOf(a.Request)
}

// describePending adds who must still approve, and the possible duplicates.
func (p *Pages) describePending(v *visit, view *approvalView) {
	view.Awaited = awaitedBy(view.Request)
	lookalikes := p.core.Inbox.LookalikesFor(v.session.Person).Of(view.Request)
	view.LookalikeCount = len(lookalikes)
	for _, other := range lookalikes[:min(len(lookalikes), maxLookalikes)] {
		view.Lookalikes = append(view.Lookalikes, requestRow{Request: other, Badge: badgeOf(other)})
	}
}

// addChoices adds what the person may do besides approving and denying.
func (p *Pages) addChoices(v *visit, view *approvalView) {
	person := v.session.Person
	view.InBatch = len(p.core.Inbox.Decidable(person, view.Batch()))
	view.Passkey = p.passkeyStandingFor(v, view.Approval)
	if view.CanEdit {
		view.EditForm = newEditForm(view.Args)
	}
	if view.EditForm != nil {
		view.EditForm.refill(v)
	}
	if view.CanGivePass {
		view.PassForm = &passForm{
			Lengths:  pass.Lengths(),
			Chosen:   v.field("pass"),
			Fixable:  fixChoices(v, view.Args),
			MaxCalls: pass.MaxCalls,
			AnyHost:  v.widensPass(),
		}
		if view.Cause != nil {
			view.PassForm.FollowsTrail = view.HeldByTrail()
			view.PassForm.Hosts = view.Cause.Hosts
		}
	}
	p.offerAlwaysAllow(v, view)
}

// longManifest is the size in bytes, about 400 rules, past which drafting a rule would take many times as long as the rest of the page.
const longManifest = 32 << 10

// offerAlwaysAllow adds the rule that would allow the request's action. For a long manifest, it does so only when asked.
func (p *Pages) offerAlwaysAllow(v *visit, view *approvalView) {
	editor := p.core.Admin.Editor
	inForce := p.core.Projects.Named(view.Project)
	asked := v.r.URL.Query().Has("rule")
	if !asked && inForce != nil && inForce.Size() > longManifest {
		view.OffersRule = editor.CheckMayAlwaysAllow(v.session.Person, view.Approval) == nil
		return
	}
	var refusal error
	view.Allow, refusal = editor.DraftAlwaysAllow(v.r.Context(), v.session.Person, view.ID)
	if asked && refusal != nil { // Otherwise the button is just not offered.
		_, view.WhyNoRule = p.explain(v, refusal)
	}
}

// addNext adds the way on to the person's next request.
func (p *Pages) addNext(v *visit, view *approvalView) {
	// The list may still have this request, if it was decided a moment ago.
	waiting := slices.DeleteFunc(p.toDecide(v.session.Person), func(a *inbox.Approval) bool { return a.ID == view.ID })
	view.Waiting = len(waiting)
	if len(waiting) > 0 {
		view.Next = waiting[0]
	}
}

// describeDecided adds the result, the arguments from before an edit, and the pass that was given.
func (p *Pages) describeDecided(v *visit, view *approvalView) error {
	if !view.WasApproved() {
		return nil
	}
	ctx := v.r.Context()
	if view.Edit != nil && view.Args != nil {
		if original, err := p.core.Inbox.ReadOriginal(ctx, view.Request); err == nil {
			view.Original = string(original.Args)
		}
	}
	passes, err := p.core.Inbox.PassesFor(ctx, v.session.Person)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(passes, func(given inbox.Pass) bool { return given.ID == view.ID }); i >= 0 {
		view.GivenPass = &passes[i]
	}
	return p.addAnswer(v, view)
}

func awaitedBy(r *approval.Request) (list []awaited) {
	for i, d := range r.Demands {
		from := strings.Join(r.StillToApprove(i), ", ")
		switch {
		case len(d.Approvers) > 0:
		case r.Caller.Unattended() || r.VotedBy(r.Caller.User):
			from = "an admin"
		default:
			from = "the requester or an admin"
		}
		if missing := r.Missing(i); missing > 0 {
			list = append(list, awaited{missing, from})
		}
	}
	return list
}

// addAnswer adds the call's result for its requester. One that is too large to show is not read.
func (p *Pages) addAnswer(v *visit, view *approvalView) error {
	if view.Mine && !view.Dropped && view.ResultSize > maxShownResult {
		view.Answer = &answerView{TooLarge: true}
		return nil
	}
	result, err := p.core.Broker.ResultFor(v.r.Context(), view.Approval)
	if result != nil && result.Reason != broker.ReasonDropped {
		view.Answer = answerOf(result)
	}
	return err
}

func answerOf(result *broker.Result) *answerView {
	body := result.ToolResult()
	whole := body.JSON()
	if len(whole) > maxShownResult {
		return &answerView{TooLarge: true}
	}
	answer := &answerView{Whole: markedLine(string(whole))}
	size := len(answer.Whole)
	for _, raw := range rawjson.Elements(body.Get("content")) {
		block := rawjson.Fields(raw)
		if block.Text("type") == "text" {
			text := markedLines(block.Text("text"))
			answer.Texts = append(answer.Texts, text)
			size += len(text)
		}
	}
	if size > sizeLimitFor(len(whole)) {
		return &answerView{TooLarge: true}
	}
	return answer
}

// waitingFor lists the pending requests that the person can decide or has made.
func (p *Pages) waitingFor(person *policy.Caller) []*inbox.Approval {
	return slices.DeleteFunc(p.core.Inbox.Pending(person), func(a *inbox.Approval) bool { return !a.CanDecide && !a.Mine })
}

// toDecide lists, oldest first, the pending requests that the person can decide and has not yet approved in a batch.
func (p *Pages) toDecide(person *policy.Caller) []*inbox.Approval {
	inRuns := p.core.Inbox.InRunsOf(person)
	waiting := slices.DeleteFunc(p.core.Inbox.Pending(person), func(a *inbox.Approval) bool { return !a.CanDecide || inRuns[a.ID] })
	slices.Reverse(waiting)
	return waiting
}
