package rest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/tools/spec"
)

func TestRiskOfAGet(t *testing.T) {
	for risk, operations := range map[policy.Risk][]string{
		policy.Write: {"deleteUser", "getOrCreateUser", "list_delete", "createList", "Log out", "|/auth.revoke",
			"get_views_open|/views.open", "thing|/things/delete/{id}", "rpc|/api?action=remove"},
		policy.Read: {"", "listDeletedUsers", "getUpdate", "check_if_merged|/pulls/{n}/merge", "settings", "transfer_get",
			"Pull request", "search|/open", "tasks_completed", "updates|/updates.json"},
	} {
		for _, operation := range operations {
			if name, path, _ := strings.Cut(operation, "|"); RiskOf("GET", name, path) != risk {
				t.Errorf("%q is not a %s", operation, risk)
			}
		}
	}
}

func TestExactlyTheseGetsOfRealAPIsAreWrites(t *testing.T) {
	const inputs = "../../../shared/inputs/"
	for file, want := range map[string]string{
		inputs + "swagger20-slack.json": "apps_permissions_request apps_permissions_users_request apps_uninstall auth_revoke " +
			"dialog_open files_remote_share oauth_access oauth_token oauth_v2_access rtm_connect views_open views_publish " +
			"views_push views_update workflows_stepCompleted workflows_stepFailed workflows_updateStep",
		inputs + "openapi30-petstore.yaml": "loginUser logoutUser",
		inputs + "openapi30-box.json":      "",
		inputs + "openapi31-notion.json":   "",
		"../../conformance/node/node_modules/@octokit/openapi/generated/api.github.com.json": "dependency-graph/generate-sbom-report",
	} {
		t.Run(file[strings.LastIndex(file, "/")+1:], func(t *testing.T) {
			data, err := os.ReadFile(file)
			if err != nil {
				t.Skip("the sample is not here")
			}
			doc, err := spec.JSON(file, data)
			if err != nil {
				t.Fatal(err)
			}
			var writes []string
			for _, path := range rawjson.Fields(doc).Object("paths") {
				name := rawjson.Fields(path.Value).Object("get").Text("operationId")
				if name != "" && RiskOf("GET", name, path.Name) != policy.Read {
					writes = append(writes, name)
				}
			}
			slices.Sort(writes)
			if strings.Join(writes, " ") != want {
				t.Errorf("the writes are %q, want %q", writes, want)
			}
		})
	}
}

func TestATaskOrAModeCountsOnlyIfItIsAPlainCommand(t *testing.T) {
	for query, want := range map[string]policy.Risk{
		"task=delete": policy.Write, "task=article.delete": policy.Write, "mode=deleteUser": policy.Write,
		"task=42": policy.Read, "task=xyzzy": policy.Read, "mode=transit": policy.Read,
	} {
		if got := RiskOf("GET", "api", "/api.php?"+query); got != want {
			t.Errorf("the risk of ?%s is %s, want %s", query, got, want)
		}
	}
}
