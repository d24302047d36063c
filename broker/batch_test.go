package broker_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

// holdMany holds n notes, whose ids count from 1. It returns their execution ids, and the link to their batch.
func holdMany(client *gatewaytest.Client, n int) (ids []string, link string) {
	for i := range n {
		held := gatewaytest.Hold(client, fmt.Sprintf(`{"id":%d,"text":"The same for all."}`, i+1))
		ids = append(ids, held.ExecutionID)
		link = held.BatchURL
	}
	return ids, link
}

// sentIDs lists the id argument of each note that reached the downstream, in order.
func sentIDs(t *testing.T, notes *gatewaytest.Downstream) string {
	var ids []int
	for _, call := range notes.Calls("send_note") {
		ids = append(ids, gatewaytest.Decode[struct {
			ID int `json:"id"`
		}](t, call.Args).ID)
	}
	return fmt.Sprint(ids)
}

// approveBatch approves some ids on a batch's page, and returns the page once the run is over.
func approveBatch(t *testing.T, person *gatewaytest.Person, form *gatewaytest.Page, ids ...string) *gatewaytest.Page {
	t.Helper()
	posted := person.Do(form.Form(gatewaytest.Choice("approve", ids...)...))
	gatewaytest.Equal(t, "the status of the form", posted.Status, http.StatusSeeOther)
	var page *gatewaytest.Page
	gatewaytest.Eventually(t, "the run to end", func() bool {
		page = person.Open(person.Gateway() + posted.Header.Get("Location"))
		return !strings.Contains(page.Body, `data-status="running"`)
	})
	return page
}

func TestABatchRunsWhatWasTickedInOrderAndNothingThatCameLater(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	gatewaytest.Equal(t, "the batch link of a lone request", s.Client.Call(gatewaytest.DeleteNote, `{"id":9}`).BatchURL, "")
	ids, link := holdMany(s.Client, 5)
	gatewaytest.Hold(s.Client, `{"id":1,"text":"The same for all."}`).Says(link, "all 6 of your waiting calls", "execution_ids")
	gatewaytest.Hold(s.Connect(s.Token().Secret, gatewaytest.Modern), `{"id":7,"text":"Another client's."}`)

	page := s.Person.Open(link)
	ticked, unticked := page.Ticked("id")
	gatewaytest.Equal(t, "the ticked requests", fmt.Sprint(ticked), fmt.Sprint(ids))
	gatewaytest.Equal(t, "the destructive requests, which start unticked", len(unticked), 1)
	gatewaytest.Equal(t, "how often a shared argument is shown", strings.Count(page.Text, "The same for all."), 1)
	gatewaytest.Lacks(t, "the page", page.Text, "Another client's.", "Possible duplicate")

	late := gatewaytest.Hold(s.Client, `{"id":6}`)
	after := approveBatch(t, s.Person, page, ids[4], ids[0], ids[3], ids[1], ids[1])
	gatewaytest.Contains(t, after.Text, "4 of 4 approved calls ran and succeeded")
	gatewaytest.Equal(t, "what was sent", sentIDs(t, s.Notes), "[1 2 4 5]")
	ticked, unticked = after.Ticked("id")
	gatewaytest.Equal(t, "what is ticked afterwards", fmt.Sprint(ticked), fmt.Sprint([]string{late.ExecutionID}))
	gatewaytest.Equal(t, "whether the request that was left out stays unticked", slices.Contains(unticked, ids[2]), true)

	approveBatch(t, s.Person, page, ids[0], ids[1], ids[3], ids[4])
	gatewaytest.Equal(t, "what was sent after a second press", sentIDs(t, s.Notes), "[1 2 4 5]")
	record := s.Recorded(gatewaytest.Result{Outcome: gatewaytest.Outcome{ExecutionID: ids[0]}}, "ok")
	gatewaytest.Equal(t, "who approved", fmt.Sprint(record.ApprovedBy), "["+gatewaytest.OwnerName+"]")
}

func TestABatchStopsAtTheFirstCallThatDoesNotEndOK(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	s.Notes.On("send_note", func(e *gatewaytest.Exchange) {
		if strings.Contains(e.Args, `"id":2`) {
			e.Reply("result", `{"isError":true,"content":[{"type":"text","text":"No such customer."}]}`)
			return
		}
		e.Pass()
	})
	ids, link := holdMany(s.Client, 4)
	page := s.Person.Open(link)
	for range 2 {
		after := approveBatch(t, s.Person, page, ids...)
		gatewaytest.Contains(t, after.Text, "1 of 4", "The run stopped", "the tool answered with an error", "2 were not started")
		gatewaytest.Equal(t, "what was sent", sentIDs(t, s.Notes), "[1 2]")
	}
	rest := s.Person.Open(link)
	ticked, _ := rest.Ticked("id")
	approveBatch(t, s.Person, rest, ticked...)
	gatewaytest.Equal(t, "what was sent in the end", sentIDs(t, s.Notes), "[1 2 3 4]")
}

func TestABatchDecidesOnlyWhatItsPageCouldOffer(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, `    policies: [{match: delete_note, action: require_approval, approvers: ["group:finance"]}]`)
	ids, link := holdMany(s.Client, 2)
	large := gatewaytest.Hold(s.Client, `{"text":"`+strings.Repeat("x", 5000)+`"}`)
	forOthers := s.Client.Call(gatewaytest.DeleteNote, `{"id":1}`)
	foreign := gatewaytest.Hold(s.Connect(s.Token().Secret, gatewaytest.Modern), `{"id":7}`)

	page := s.Person.Open(link)
	ticked, unticked := page.Ticked("id")
	gatewaytest.Equal(t, "the checkboxes", fmt.Sprint(ticked, unticked), fmt.Sprint(ids, []string{}))
	gatewaytest.Contains(t, page.Body, `href="/approvals/`+large.ExecutionID, "waiting for other approvers")
	gatewaytest.Lacks(t, "the page", page.Body, forOthers.ExecutionID)
	for _, decision := range []string{"approve", "deny"} {
		for _, id := range []string{large.ExecutionID, forOthers.ExecutionID, foreign.ExecutionID, "unknown"} {
			refused := page.Submit(gatewaytest.Choice(decision, ids[0], id)...)
			gatewaytest.Equal(t, "whether the form is refused", refused.Status >= http.StatusBadRequest, true)
		}
		gatewaytest.Contains(t, page.Submit("decision", decision).Text, "No request was ticked")
	}

	ann := s.AddPerson("ann@example.com")
	gatewaytest.Lacks(t, "another member's view", ann.Open(link).Body, ids[0], "The same for all.", gatewaytest.OwnerEmail)
	byToken := page.Form(gatewaytest.Choice("approve", ids...)...)
	byToken.Header.Set("Authorization", "Bearer "+s.Token("audience", "api").Secret)
	gatewaytest.Equal(t, "the status for a token", gatewaytest.Do(t, byToken).Status, http.StatusForbidden)
	s.Notes.Saw(0, "send_note")

	denied := page.Submit(append(gatewaytest.Choice("deny", ids...), "note", "Use the new\r\ntemplate.")...)
	gatewaytest.Contains(t, denied.Text, "You denied 2 calls")
	s.Client.Call("await_approval", `{"execution_id":"`+ids[1]+`"}`).Is("denied").Says("Use the new\ntemplate.", "send the corrected call")
}

func TestABatchThatNeedsTwoPeopleRunsInOrderAfterTheSecond(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(
		t,
		"    policies:",
		`      - {match: send_note, conditions: [{arg: id, lt: 3}], action: require_approval, approvers: ["domain:example.com"], approvals_needed: 2}`,
		`      - {match: send_note, action: require_approval, approvers: ["domain:example.com"]}`,
	)
	ann := s.AddPerson("ann@example.com")
	ben := s.AddPerson("ben@example.com")
	ids, link := holdMany(s.Client, 3)

	after := approveBatch(t, ann, ann.Open(link), ids...)
	gatewaytest.Contains(t, after.Text, "2 have your approval", "1 was not started")
	s.Notes.Saw(0, "send_note")
	approveBatch(t, ben, ben.Open(link), ids...)
	gatewaytest.Equal(t, "what was sent", sentIDs(t, s.Notes), "[1 2 3]")
}

func TestSeveralTabsOnTwoReplicasRunABatchOnceAndInOrder(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	fleet := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes))
	s := gatewaytest.Enter(fleet.Gateway, notes)
	ids, link := holdMany(s.Client, 12)
	page := s.Person.Open(link)
	var tabs sync.WaitGroup
	for range 4 {
		tabs.Go(func() { gatewaytest.Contains(t, approveBatch(t, s.Person, page, ids...).Text, "12 of 12") })
	}
	tabs.Wait()
	gatewaytest.Equal(t, "what was sent", sentIDs(t, notes), "[1 2 3 4 5 6 7 8 9 10 11 12]")
}

func TestACallThatWaitsItsTurnSaysSoAndCanStillBeDenied(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	arrived := make(chan struct{})
	release := make(chan struct{})
	s.Notes.On("send_note", func(e *gatewaytest.Exchange) {
		if strings.Contains(e.Args, `"id":1`) {
			close(arrived)
			<-release
		}
		e.Pass()
	})
	ids, link := holdMany(s.Client, 3)
	running := s.Person.Open(link).Submit(gatewaytest.Choice("approve", ids...)...)
	<-arrived
	gatewaytest.Contains(t, running.Text, "Running 3 approved calls")
	gatewaytest.Hold(s.Client, `{"id":3,"text":"The same for all."}`).Says("was approved in a batch")
	gatewaytest.Contains(t, s.Person.Open(s.URL+"/approvals").Text, "Nothing needs you", "waiting its turn")

	// A denial still counts until the request's turn has come.
	s.API("POST /v1/approvals/"+ids[1]+"/deny", "{}")
	close(release)
	gatewaytest.Eventually(t, "the last request to be offered again", func() bool {
		ticked, _ := s.Person.Open(link).Ticked("id")
		return slices.Equal(ticked, ids[2:])
	})
	gatewaytest.Equal(t, "what was sent", sentIDs(t, s.Notes), "[1]")
}

func TestOnePersonHasOnlyAFewRuns(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	release := make(chan struct{})
	defer close(release)
	s.Notes.On("send_note", func(e *gatewaytest.Exchange) {
		<-release
		e.Pass()
	})
	ids, link := holdMany(s.Client, 9)
	page := s.Person.Open(link)
	var statuses []int
	for n := range ids {
		for range 2 { // The second tap joins the first one's run.
			statuses = append(statuses, s.Person.Do(page.Form(gatewaytest.Choice("approve", ids[:n+1]...)...)).Status)
		}
	}
	want := append(slices.Repeat([]int{http.StatusSeeOther}, 16), http.StatusConflict, http.StatusConflict)
	gatewaytest.Equal(t, "the statuses", fmt.Sprint(statuses), fmt.Sprint(want))
}
