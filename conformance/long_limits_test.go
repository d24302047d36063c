package conformance

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func TestLongLimitOutlastsCrashesAndEdits(t *testing.T) {
	t.Parallel()
	const (
		wide   = "{match: '*', rate: 100/h}"
		reads  = "{match: notes.get_note, rate: 3/24h}"
		writes = "{match: notes.send_note, per: project, rate: 1/24h}"
		erases = "{match: notes.delete_note, per: account, rate: 1/d}"
	)
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	limited := func(limits ...string) string {
		return notesManifest(notes, allowAll, "agents: {bot: {connectors: none}}", "limits: ["+strings.Join(limits, ", ")+"]")
	}
	g := harness.Start(t, limited("{match: notes.send_note, rate: 1/m}", wide, reads, writes, erases))
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	refused := func(tool string) gatewaytest.Result { return raw.Call(tool, `{}`).Is("denied", "rate_limited") }

	for _, tool := range []string{getNote, getNote, getNote, sendNote, deleteNote} {
		raw.Call(tool, `{}`).Is("ok")
	}
	wait, _ := strconv.Atoi(regexp.MustCompile(`Wait (\d+) `).FindStringSubmatch(refused(sendNote).Text)[1])
	equal(t, fmt.Sprint("the wait of ", wait, " seconds is the longer limit's"), wait > 23*3600 && wait <= 24*3600+1, true)

	g.Kill()
	g.Start()
	for _, tool := range []string{getNote, sendNote, deleteNote} {
		refused(tool)
	}
	g.Reload(limited(wide))
	g.Reload(limited(erases, writes, reads, wide))
	refused(getNote)

	// Five calls have been made, and the refused ones have used up nothing.
	g.Reload(limited("{match: '*', rate: 6/h}", "{match: notes.get_note, rate: 4/12h}"))
	raw.Call(getNote, `{}`).Is("ok")
	refused(getNote)
	refused(sendNote)
	notes.Saw(4, "get_note")

	g.Reload(limited("{match: notes.send_note, per: project, rate: 2/24h}"))
	g.Raw(g.Token("--agent", "bot").Secret, gatewaytest.Modern).Call(sendNote, `{}`).Is("denied", "connector_not_assigned")
	raw.Call(sendNote, `{}`).Is("ok")
	refused(sendNote)
}
