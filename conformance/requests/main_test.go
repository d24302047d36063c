package requests

import (
	"testing"

	"gatehouse/conformance/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// What becomes of a call that does not run.
const (
	blocked = "policy_block"
	held    = "policy_require_approval"
	invalid = "invalid_arguments"
)

func spec(paths string) map[string]string {
	return map[string]string{"api.yaml": "openapi: 3.1.0\npaths:\n" + paths}
}
