package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway/gatewaytest"
)

// threeNoticesAndAResult are the messages that end the request with this id. The gateway uses the id as the progress token.
func threeNoticesAndAResult(id string) []string {
	const notice = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d}}`
	result := `{"jsonrpc":"2.0","id":` + id + `,"result":{"content":[]}}`
	return []string{fmt.Sprintf(notice, id, 1), fmt.Sprintf(notice, id, 2), fmt.Sprintf(notice, id, 3), result}
}

// callWithProgress calls a tool with a progress token and further params, and returns the whole reply.
func callWithProgress(t *testing.T, client *gatewaytest.Raw, tool, params string) gatewaytest.Reply {
	request := client.Request("tools/call", tool, `"name":"`+tool+`",`+params)
	body, err := io.ReadAll(request.Body)
	gatewaytest.Check(t, err)
	message := rawjson.Fields(body)
	meta := message.Object("params").Object("_meta").With("progressToken", rawjson.String("mine"))
	message = message.With("params", message.Object("params").With("_meta", meta.JSON()).JSON())
	withToken := client.Post(string(message.JSON()))
	withToken.Header = request.Header
	return client.Send(withToken)
}

func hasThreeNoticesAndThenTheResult(t *testing.T, reply gatewaytest.Reply) {
	t.Helper()
	before, _, answered := strings.Cut(reply.Body, `"result"`)
	if !answered || strings.Count(before, `"progressToken":"mine"`) != 3 {
		t.Fatalf("want three notices and then the result, got %s", reply.Body)
	}
}

func TestNoticesThatArriveTogetherWithTheResultAllComeBeforeIt(t *testing.T) {
	t.Parallel()
	stages := gatewaytest.Stages(t)
	g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest(stages))
	token := g.Token().Secret
	gatewaytest.EachStage(t, stages, func(t *testing.T, stage *gatewaytest.Stage) {
		between := "\n\ndata: "
		if stage.Transport == "stdio" {
			between = "\n"
		}
		oneWrite := gatewaytest.Cue{Text: strings.Join(threeNoticesAndAResult("$ID"), between)}
		for _, era := range gatewaytest.Eras() {
			client := gatewaytest.NewRaw(t, g.MCP, token, era)
			for range 50 {
				hasThreeNoticesAndThenTheResult(t, callWithProgress(t, client, stage.Tool("say"), `"arguments":`+oneWrite.String()))
			}
		}
	})
}

func TestNoticesSentWhileTheClientIsBetweenRoundsAreNotLost(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Legacy)
	g := gatewaytest.StartLoaded(t, gatewaytest.NotesManifest(notes))
	firstRoundOver := make(chan struct{})
	pong := make(chan struct{})
	notes.On("*", func(e *gatewaytest.Exchange) {
		if e.ID == `"ping"` {
			close(pong)
		}
		e.Pass()
	})
	notes.On("get_note", func(e *gatewaytest.Exchange) {
		e.Writer.Header().Set("Content-Type", "text/event-stream")
		send := func(messages ...string) {
			fmt.Fprint(e.Writer, "data: "+strings.Join(messages, "\n\ndata: ")+"\n\n")
			_ = http.NewResponseController(e.Writer).Flush()
		}
		send(`{"jsonrpc":"2.0","id":"roots","method":"roots/list"}`)
		select {
		case <-firstRoundOver:
		case <-e.Gone:
		}
		// The answer to the ping shows that the gateway has read the notices before it.
		ending := threeNoticesAndAResult(e.ID)
		send(ending[0], ending[1], ending[2], `{"jsonrpc":"2.0","id":"ping","method":"ping"}`, ending[3])
	})

	client := g.Raw(g.Token().Secret, gatewaytest.Modern)
	question := rawjson.Fields(callWithProgress(t, client, gatewaytest.GetNote, `"arguments":{}`).Result)
	gatewaytest.Equal(t, "the first round's result", question.Text("resultType"), "input_required")
	close(firstRoundOver)
	<-pong
	answer := `"arguments":{},"inputResponses":{"input_1":{"roots":[]}},"requestState":` + string(question.Get("requestState"))
	hasThreeNoticesAndThenTheResult(t, callWithProgress(t, client, gatewaytest.GetNote, answer))
}
