// Package chaos kills, cuts off and starves the real gateway under load, and then
// holds its audit log and its approvals against the ledger of the downstream.
// `go test` makes a short run and `make chaos` the full one.
// The gateway has no test mode. docs/reference/testing.md states the guarantees.
package chaos
