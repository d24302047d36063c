// Package interruptions counts the approvals that the default hold on outside addresses adds to ordinary jobs. It has only
// tests. They know the gateway as a client and a person do, and reach nothing but loopback.
//
//	go test ./conformance/interruptions -v
package interruptions
