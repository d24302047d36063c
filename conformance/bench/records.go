package main

import (
	"bufio"
	"fmt"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func checkRecords(t *run, g *harness.Gateway, calls int) {
	recorded := countRecords(t, g)
	fmt.Printf("\n%d governed calls, every reply checked; %d audit records with the outcome ok\n", calls, recorded)
	if recorded != calls {
		t.Errorf("the audit log does not match the calls")
	}
}

// countRecords counts the calls that the audit log has as ok. The log is too large to hold.
func countRecords(t *run, g *harness.Gateway) (n int) {
	export := harness.Gatehouse(t, "audit", "export", "--data", g.Data)
	output, err := export.StdoutPipe()
	if err == nil {
		err = export.Start()
	}
	if err != nil {
		t.Fatalf("audit export: %v", err)
	}
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		if r := gatewaytest.Decode[gatewaytest.Record](t, lines.Text()); r.Kind == "call" && r.Status == "ok" {
			n++
		}
	}
	if err := lines.Err(); err != nil {
		t.Fatalf("audit export: %v", err)
	}
	if err := export.Wait(); err != nil {
		t.Fatalf("audit export: %v", err)
	}
	return n
}
