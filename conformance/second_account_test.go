package conformance

import (
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/server/gateway/gatewaytest/hostedtest"
)

// keyOfRead makes a read, and returns the credential with which it arrived.
func keyOfRead(s *scene, args string) string {
	s.client.Call(getNote, args).Is("ok")
	return strings.TrimPrefix(lastOf(s.notes.Calls("get_note")).Header.Get("Authorization"), "Bearer ")
}

func TestASecondHostedAccountLeavesTheFirstAtItsVendor(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *hostedtest.Vendor) {
		g := newWithVendor(t, v, hostedManifest).Start()
		owner := g.Owner()
		client := g.Connect(owner.Token(), gatewaytest.Modern)
		owner.Login(g.URL + "/connect/default/gmail")
		client.Call(fetchEmails, `{}`).Is("ok")
		first := v.LastAccount()
		owner.Login(g.URL + "/connect/default/gmail")
		client.Call(fetchEmails, `{}`).Is("ok")
		equal(t, "the account at the vendor", v.LastAccount(), first)
	})
}
