package gateway_test

import (
	"os"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestDataFolderIsPrivateAndHoldsNoSecretInTheClear(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}")
	s.Credential("notes", "the-notes-secret")
	held := gatewaytest.Hold(s.Client, `{"password":"the-held-secret"}`)
	s.Person.Approve(held.ApprovalURL)
	s.Client.Await(held).Is("ok").Says("the-held-secret")

	folder, err := os.Stat(s.Data)
	if err != nil {
		t.Fatal(err)
	}
	gatewaytest.Equal(t, "the folder's mode", folder.Mode().Perm(), 0o700)
	stored := s.Output()
	for _, content := range s.DataFiles() {
		stored += content
	}
	gatewaytest.Contains(t, stored, held.ExecutionID)
	gatewaytest.Lacks(t, "the data folder or the log", stored, "the-notes-secret", "the-held-secret", s.AccessToken, gatewaytest.Password)
}
