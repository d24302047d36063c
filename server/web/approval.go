package web

import (
	"html/template"
	"io"
	"net/http"
	"slices"
	"strings"

	"gatehouse/broker"
	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
)

// maxShownResult bounds the result on the page. Arguments have no such bound,
// since they are what is being approved.
const maxShownResult = 256 << 10

const maxDiffers = 200

type approvalView struct {
	*inbox.Approval
	Badge statusBadge
	// Arguments is nil once the request has been dropped.
	Arguments *argumentsView
	Awaited   []awaited
	Answer    *answerView
	// Lookalikes holds the closest few of LookalikeCount.
	Lookalikes     []lookalikeView
	LookalikeCount int
	// AllowDiff is the change that "Approve and always allow" would make, where that is offered.
	AllowDiff string
	// Draft is the note of a decision that failed.
	Draft, Error string
}

func (view *approvalView) writeLargePart(w io.Writer) { view.Arguments.write(w) }

type lookalikeView struct {
	*inbox.Approval
	Badge statusBadge
	Same  bool
	// Differs names a few of the arguments that differ, where they are still kept.
	Differs string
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

// A statusBadge is a status in a person's words. Tone is a class in the stylesheet.
type statusBadge struct{ Label, Tone, Meaning string }

func badgeOf(s callstatus.Status) statusBadge {
	switch s {
	case callstatus.Pending:
		return statusBadge{"Waiting for approval", "warn", "Nothing has been sent. Approving runs exactly this call, once."}
	case callstatus.Running:
		return statusBadge{"Approved · running", "info", "The call is under way. It goes on if you close this page."}
	case callstatus.OK:
		return statusBadge{"Approved · done", "good", "The call ran once and succeeded."}
	case callstatus.Error:
		return statusBadge{"Approved · failed", "bad", "The call ended in an error. It will not be sent again."}
	case callstatus.Denied:
		return statusBadge{"Denied", "bad", "The call was not sent."}
	case callstatus.Expired:
		return statusBadge{"Expired", "neutral", "Nobody approved it in time, so the call was not sent."}
	case callstatus.Cancelled:
		return statusBadge{"Cancelled", "neutral", "The call was not sent."}
	default:
		return statusBadge{
			"Approved · outcome unknown",
			"warn",
			"The call may have taken effect, and will not be sent again. Check at its target before asking for it anew.",
		}
	}
}

func (p *Pages) approvalForm(v *visit) error { return p.showApproval(v, nil) }

func (p *Pages) decide(v *visit) error {
	ctx := v.r.Context()
	person := v.session.Person
	id := v.r.PathValue("id")
	approved, err := v.approves()
	switch v.decision() {
	case "always":
		return p.approveAndAllow(v)
	case "cancel":
		err = p.core.Inbox.Withdraw(ctx, person, id)
	default:
		if err != nil {
			return err
		}
		if approved {
			err = p.core.Broker.Approve(ctx, person, id)
		} else {
			err = p.core.Inbox.Deny(ctx, person, id, v.field("note"))
		}
	}
	if err != nil {
		return p.showApproval(v, err)
	}
	return v.redirect(v.r.URL.EscapedPath())
}

// approveAndAllow approves first, since the new rule cancels the requests that are still pending.
func (p *Pages) approveAndAllow(v *visit) error {
	id := v.r.PathValue("id")
	draft, err := p.core.Admin.Editor.DraftAlwaysAllow(v.r.Context(), v.session.Person, v.r.PathValue("id"))
	if err == nil {
		err = p.core.Broker.Approve(v.r.Context(), v.session.Person, id)
	}
	if err != nil {
		return p.showApproval(v, err)
	}
	detail := map[string]string{"execution_id": id, "verdict": string(policy.AlwaysRun)}
	_, editErr := p.core.Admin.Editor.Save(v.r.Context(), v.session.Person, draft, detail)
	if err := p.answerEdit(v, editErr, v.r.URL.EscapedPath()); err != nil {
		_, text := p.explain(v, err)
		return p.showApproval(
			v,
			&problem{http.StatusConflict, "the call was approved, but its action may still need approval next time. " + text},
		)
	}
	return nil
}

// advise adds what helps with a pending request.
func (p *Pages) advise(v *visit, view *approvalView) error {
	view.Awaited = awaitedBy(view.Request)
	if draft, err := p.core.Admin.Editor.DraftAlwaysAllow(v.r.Context(), v.session.Person, v.r.PathValue("id")); err == nil {
		view.AllowDiff = draft.Diff()
	}
	lookalikes, count, err := p.core.Inbox.Lookalikes(v.r.Context(), v.session.Person, view.Approval)
	view.LookalikeCount = count
	for _, l := range lookalikes {
		differs := rawjson.Cut(strings.Join(l.Differing, ", "), maxDiffers)
		view.Lookalikes = append(view.Lookalikes, lookalikeView{l.Approval, badgeOf(l.Status), l.Same(), differs})
	}
	return err
}

func (p *Pages) showApproval(v *visit, failure error) error {
	a, err := p.core.Inbox.Approval(v.r.Context(), v.session.Person, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	view := approvalView{Approval: a, Badge: badgeOf(a.Status), Draft: v.field("note")}
	if a.Args != nil {
		view.Arguments, err = planArguments(a.Args)
		if err != nil {
			return err
		}
	}
	switch a.Status {
	case callstatus.Pending:
		if err := p.advise(v, &view); err != nil {
			return err
		}
	case callstatus.Running:
		v.w.Header().Set("Refresh", "1; url="+v.r.URL.EscapedPath())
	case callstatus.OK, callstatus.Error, callstatus.Unknown:
		if err := p.showAnswer(v, &view); err != nil {
			return err
		}
	default: // the call was not sent
	}
	p.render(v, p.formStatus(v, failure, &view.Error), "approval", &view)
	return nil
}

func awaitedBy(r *approval.Request) (list []awaited) {
	for i, d := range r.Demands {
		from := strings.Join(d.Approvers, ", ")
		switch {
		case from != "":
		case r.Caller.Unattended():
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

// showAnswer adds the call's result for its requester. One that is too large to show is not read.
func (p *Pages) showAnswer(v *visit, view *approvalView) error {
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
