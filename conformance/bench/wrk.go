package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"gatehouse/server/gateway/gatewaytest"
)

//go:embed calls.lua
var script []byte

const (
	requestStart = `{"jsonrpc":"2.0","id":`
	// sampleID is as long as the ids that the script uses.
	sampleID = "100000000"
	// patience is how long wrk may run past its time. With many seats, the first calls take a while.
	patience = 2 * time.Minute
)

// A driver loads one side with one row's calls. It runs wrk, since a generator in Go would take
// so much of two cores that every server would look alike.
type driver struct {
	side        *side
	connections int
	// The seats take turns. There is a turn for each connection at least, in the older era with a session of its own.
	turns int
	// dir has the script and the turns.
	dir string
}

func newDriver(t *run, s *side, r row) *driver {
	d := &driver{side: s, connections: r.connections, turns: max(len(s.seats), r.connections), dir: t.TempDir()}
	var turns bytes.Buffer
	turns.WriteString("return {\n")
	for i := range d.turns {
		writeTurn(t, &turns, s.url, s.seats[i%len(s.seats)], r)
	}
	turns.WriteString("}\n")
	gatewaytest.Check(t, os.WriteFile(filepath.Join(d.dir, "turns.lua"), turns.Bytes(), 0o600))
	gatewaytest.Check(t, os.WriteFile(filepath.Join(d.dir, "calls.lua"), script, 0o600))
	return d
}

// writeTurn writes one seat's call as a Lua table. The request is start, an id and rest. A reply must hold each of wanted.
// All of it is ASCII, which Lua quotes as Go does.
func writeTurn(t *run, to io.Writer, url string, as seat, r row) {
	const sentence = "The parcel left our warehouse on Tuesday, and should be with you by Friday. "
	text := `"` + strings.Repeat(sentence, r.size/len(sentence)+1)[:r.size] + `"`
	tool := r.tool
	wanted := strconv.Quote(`"text":` + text)
	if as.slug != "" {
		tool = as.slug + "__" + tool
		wanted += fmt.Sprintf(", %q, %q", `"gatehouse/call":{"status":"ok"`, as.account)
	}

	request := gatewaytest.NewRaw(t, url, as.token, r.era).CallRequest(tool, `{"to":"ann@example.com","text":`+text+`}`)
	body, err := io.ReadAll(request.Body)
	gatewaytest.Check(t, err)
	rest := bytes.TrimLeft(body[len(requestStart):], "0123456789")
	var start strings.Builder
	fmt.Fprintf(&start, "POST %s HTTP/1.1\r\nHost: %s\r\n", request.URL.RequestURI(), request.URL.Host)
	request.Header.Set("Content-Length", strconv.Itoa(len(requestStart)+len(sampleID)+len(rest)))
	gatewaytest.Check(t, request.Header.Write(&start))
	start.WriteString("\r\n" + requestStart)
	fmt.Fprintf(to, "{start = %q, rest = %q, wanted = {%s}},\n", start.String(), rest, wanted)
}

// call has each connection make one call after another, for a time and until least calls are made.
// It returns how long that took in seconds, and each call's latency in milliseconds.
func (d *driver) call(t *run, duration time.Duration, least int) (seconds float64, latencies []float64) {
	limit := fmt.Sprint(int((duration + patience).Seconds()))
	wrk := exec.Command("wrk", "--threads", "1", "--connections", strconv.Itoa(d.connections), "--duration", limit, "--timeout", limit,
		"--script", "calls.lua", d.side.url, "--", "turns.lua", fmt.Sprint(duration.Seconds()), strconv.Itoa(least))
	wrk.Dir = d.dir
	wrk.Stderr = os.Stderr
	output, err := wrk.Output()
	if err != nil {
		t.Fatalf("calling %s with wrk: %v", d.side.url, err)
	}
	_, printed, _ := strings.Cut(string(output), "took\n")
	var numbers []float64
	for field := range strings.FieldsSeq(printed) {
		number, err := strconv.ParseFloat(field, 64)
		gatewaytest.Check(t, err)
		numbers = append(numbers, number)
	}
	return numbers[0], numbers[1:]
}
