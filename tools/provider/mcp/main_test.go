package mcp_test

import (
	"testing"

	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// selecting returns arguments that only select an account, or none if the label is empty.
func selecting(label string) string {
	if label == "" {
		return `{}`
	}
	return `{"gatehouse_account":"` + label + `"}`
}

// limitResults is a setting that bounds a downstream's replies.
func limitResults(size int64) func(*gateway.Settings) {
	return func(s *gateway.Settings) { s.MaxResult = size }
}
