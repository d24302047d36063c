package query_test

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func TestADownloadHoldsNoFormulaAndNoHiddenCharacter(t *testing.T) {
	t.Parallel()
	const (
		spelled = `=1+1<img src=x id=injected>\u001b[2J\u202eevil`
		label   = "=SUM(A1)<b id=injected>"
	)
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}", "agents: {triage: {connectors: [notes]}}")
	s.Credential("notes", "a-long-secret", "label", label)
	agent := s.Connect(s.Token("agent", "triage", "name", label).Secret, gatewaytest.Modern)
	s.Client.Call("call_connector", `{"tool": "notes.`+spelled+`"}`)
	gatewaytest.Hold(agent, `{"to": "ana@example.com", "text": "`+spelled+`", "password": "hunter2"}`)

	for _, text := range []string{s.API("GET /v1/audit/export?format=csv", ""), s.Person.Look(s.URL + "/audit/export").Body} {
		gatewaytest.Lacks(t, "the CSV", text, "\x1b", "\u202e", "hunter2")
		gatewaytest.Contains(t, text, `\u202eevil`)
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		cells := slices.Concat(rows...)
		formula := slices.ContainsFunc(cells, func(cell string) bool { return strings.HasPrefix(cell, "=") })
		if err != nil || formula || !slices.Contains(cells, "'"+label) {
			t.Errorf("got %v in\n%s", err, text)
		}
	}
}

func TestAMemberReadsOnlyTheirOwnRecords(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "policies: [{match: '*delete*', action: block}]", "agents: {triage: {connectors: [notes]}}")
	mel := s.AddMembers("default", "mel@example.com")[0]
	agent := s.Connect(s.Token("agent", "triage").Secret, gatewaytest.Modern)
	agent.Call(gatewaytest.GetNote, `{"id": 1}`).Is("ok", "")
	blocked := s.Connect(mel.MCP, gatewaytest.Modern).Call(gatewaytest.DeleteNote, `{"id": 1}`).Is("denied", "policy_block")
	held := gatewaytest.Hold(agent, `{"to": "ana@example.com"}`)
	s.Person.Approve(held.ApprovalURL)
	s.Recorded(held, "ok")

	for _, text := range []string{
		mel.Look(s.URL + "/audit").Body,
		mel.Look(s.URL + "/audit/export").Body,
		s.REST(mel.API, "GET /v1/audit", "").Body,
		s.REST(mel.API, "GET /v1/audit/tail?limit=99&wait=0", "").Body,
	} {
		gatewaytest.Contains(t, text, blocked.ExecutionID)
		gatewaytest.Lacks(t, "a member's log", text, "triage", held.ExecutionID)
	}
}
