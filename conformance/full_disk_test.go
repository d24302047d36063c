package conformance

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// A crampedScene has its data folder on a small file system. Its deletes run unasked, and its sends are held.
type crampedScene struct {
	*scene
	t       *testing.T
	volume  *testenv.Volume
	metrics string
}

func newCrampedScene(t *testing.T, mebibytes int) *crampedScene {
	t.Helper()
	volume := testenv.NewVolume(t, mebibytes)
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.New(t, notesManifest(notes, "    policies: [{match: delete_note, action: always_run}]"))
	metrics := testenv.Address(t)
	g.Data = filepath.Join(volume.Dir, "data")
	g.Flags = []string{"--metrics-listen", metrics}
	return &crampedScene{scene: enter(g.Start(), notes), t: t, volume: volume, metrics: "http://" + metrics + "/metrics"}
}

func get(t *testing.T, url string) gatewaytest.Response {
	t.Helper()
	return gatewaytest.Do(t, gatewaytest.NewRequest(t, http.MethodGet, url, ""))
}

func awaitReadiness(t *testing.T, g *harness.Gateway, status int) {
	t.Helper()
	g.Until(fmt.Sprint("/readyz to answer ", status), func() bool { return get(t, g.URL+"/readyz").Status == status })
}

// wordyArguments fill a record with about 30 KiB.
func wordyArguments(n int) string {
	var members []string
	for key := range 250 {
		members = append(members, fmt.Sprintf(`"the key with the number %d of them all, and so on":"call %d says %s"`,
			key, n, strings.Repeat("more ", 12)))
	}
	return "{" + strings.Join(members, ",") + "}"
}

// callUntilRefused fills the disk with records.
func callUntilRefused(t *testing.T, s *scene) {
	t.Helper()
	n := 0
	// A little room may come back after the first refusal, when SQLite shortens its write-ahead log.
	s.Until("calls to be refused, and /readyz to say so", func() bool {
		for ; n < 1000; n++ {
			result := s.client.Call(getNote, wordyArguments(n))
			if result.Status != "ok" {
				result.Is("error", "store_unavailable")
				return get(t, s.URL+"/readyz").Status == http.StatusServiceUnavailable
			}
		}
		return false
	})
}

func (s *crampedScene) reserve() int64 {
	info, err := os.Stat(filepath.Join(s.Data, "reserve"))
	gatewaytest.Check(s.t, err)
	return info.Size()
}

// allSentAreRecorded holds the downstream's requests against the records of calls that ended well.
func (s *crampedScene) allSentAreRecorded() {
	s.t.Helper()
	sent := len(s.notes.Calls("get_note")) + len(s.notes.Calls("send_note")) + len(s.notes.Calls("delete_note"))
	s.Until(fmt.Sprintf("%d records of calls that ended well", sent), func() bool {
		return strings.Count(s.Run("audit", "export", "--status", "ok"), "\n") == sent
	})
	s.Run("audit", "verify")
}

func TestADiskThatTheLogFilledIsArchivedOntoItself(t *testing.T) {
	t.Parallel()
	s := newCrampedScene(t, 8)
	whole := s.reserve()
	equal(t, "the reserve of an 8 MiB disk", whole, 1<<20)
	callUntilRefused(t, s.scene)
	s.client.Call(deleteNote, `{}`).Is("error", "store_unavailable")
	s.client.Call(sendNote, `{}`).Is("error", "store_unavailable")
	s.allSentAreRecorded()
	s.Run("backup", filepath.Join(s.volume.Dir, "store.backup"))

	archive := filepath.Join(s.volume.Dir, "audit.jsonl")
	s.Run("audit", "archive", archive, "--before", "2100-01-01")
	awaitReadiness(t, s.Gateway, http.StatusOK)
	s.client.Call(deleteNote, `{}`).Is("ok")
	equal(t, "the reserve afterwards", s.reserve(), whole)
	s.Run("audit", "verify", archive)

	// An interruption leaves a step cut short, and running the command again takes that off.
	content := gatewaytest.ReadFile(t, archive)
	gatewaytest.Check(t, os.WriteFile(archive, []byte(content+content[:100]), 0o600))
	isRefused(t, s.Command("audit", "archive", archive, "--before", "2100-01-01"), "is a finished archive")
	equal(t, "the archive is as it was", gatewaytest.ReadFile(t, archive) == content, true)
}

func TestADiskThatAnotherProgramFilledIsWarnedOfAndArchivedElsewhere(t *testing.T) {
	t.Parallel()
	s := newCrampedScene(t, 16)
	s.client.Call(getNote, `{}`).Is("ok")
	unwanted := s.Token()
	s.AddPerson("ann@example.com")
	lacks(t, "the home page", s.owner.Open(s.URL).Text, "low on space")
	gatewaytest.Contains(t, get(t, s.metrics).Body, "gatehouse_store_low 0")

	s.volume.Fill(3 << 20)
	gatewaytest.Contains(t, s.owner.Open(s.URL).Text, "disk is low on space", "gatehouse audit archive")
	gatewaytest.Contains(t, s.Run("doctor"), "warning  disk: the data folder's disk is low on space")
	gatewaytest.Contains(t, get(t, s.metrics).Body, "gatehouse_store_low 1", "gatehouse_store_full 0")

	// The disk fills while an allowed write and an approved one are out, and a third call is held.
	filled := make(chan struct{})
	s.notes.On("send_note", func(e *gatewaytest.Exchange) {
		<-filled
		e.Reply("result", `{"content":[{"type":"text","text":"`+strings.Repeat("long ", 100_000)+`"}]}`)
	})
	s.notes.On("delete_note", func(e *gatewaytest.Exchange) {
		s.volume.Fill(0)
		awaitReadiness(t, s.Gateway, http.StatusServiceUnavailable)
		close(filled)
		e.Pass()
	})
	waiting := hold(s.client, `{"text":"later"}`)
	approved := hold(s.client, `{"text":"now"}`)
	s.owner.Approve(approved.ApprovalURL)
	s.Until("the approved call to arrive", func() bool { return len(s.notes.Calls("send_note")) == 1 })
	s.client.Call(deleteNote, `{}`).Is("ok")
	s.client.Await(approved).Is("ok").Says("succeeded", "the store was full")
	s.client.Call(getNote, `{}`).Is("error", "store_unavailable")
	s.allSentAreRecorded()
	gatewaytest.Contains(t, get(t, s.metrics).Body, "gatehouse_store_full 1")
	isRefused(t, s.Command("doctor"), "failed   disk: the data folder's disk is full")
	isRefused(t, s.Command("tokens", "create"), "the store is full")

	// It stops and starts on the full disk, cleanly and not.
	equal(t, "the exit code", s.Stop(), 0)
	s.volume.Fill(0)
	s.Start()
	s.Kill()
	s.volume.Fill(0)
	s.Start()
	awaitReadiness(t, s.Gateway, http.StatusServiceUnavailable)
	owner := s.Owner()
	gatewaytest.Contains(t, owner.Open(s.URL).Text, "disk is full")
	unapproved := owner.Open(waiting.ApprovalURL).Submit("decision", "approve")
	equal(t, "the status of approving", unapproved.Status, http.StatusServiceUnavailable)
	gatewaytest.Contains(t, unapproved.Text, "The store is full", "Waiting for approval")
	owner.Deny(waiting.ApprovalURL)
	s.Run("tokens", "revoke", unwanted.ID)
	s.Run("users", "disable", "ann@example.com")
	s.Run("backup", "store.backup")
	equal(t, "readiness after a backup", get(t, s.URL+"/readyz").Status, http.StatusServiceUnavailable)

	s.Run("audit", "archive", "audit.jsonl", "--before", "2100-01-01")
	s.client.Call(getNote, `{}`).Is("ok")
	awaitReadiness(t, s.Gateway, http.StatusOK)
	s.Run("audit", "verify", "audit.jsonl")
	gatewaytest.Contains(t, s.ReadFile("audit.jsonl"), `"reason":"store_unavailable"`)
	s.volume.Unfill()
	s.Until("the reserve to be whole", func() bool { return s.reserve() == 2<<20 })
}

func TestARedisThatIsOutOfMemoryIsNotReadyUntilItIsArchived(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t, "maxmemory 4mb")
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.New(t, notesManifest(notes))
	g.Flags = []string{"--store", redis.URL}
	g.Env = append(g.Env, "GATEHOUSE_KEY="+strings.Repeat("A", 43)+"=")
	s := enter(g.Start(), notes)
	callUntilRefused(t, s)
	redis.Do("CONFIG", "SET", "maxmemory", "3mb") // so that no write fits by luck
	awaitReadiness(t, g, http.StatusServiceUnavailable)

	g.Restart()
	gatewaytest.Contains(t, g.Owner().Open(g.URL).Text, "memory is full")
	g.Run("backup", "store.backup")
	g.Run("audit", "archive", "audit.jsonl", "--before", "2100-01-01")
	awaitReadiness(t, g, http.StatusOK)
	s.client.Call(getNote, `{}`).Is("ok")
	g.Run("audit", "verify", "audit.jsonl")
}
