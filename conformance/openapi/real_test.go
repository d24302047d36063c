package openapi

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/tools"
	"gatehouse/tools/toolstest"
)

// An exception is an objection of the validator's that is no fault of the request.
type exception struct {
	// actions and objection are regular expressions.
	actions, objection, why string
}

var (
	boxExceptions = []exception{
		{
			"get_search",
			`"mdfilters.*non primitive type`,
			"OpenAPI defines no way to put a list of objects in a query, so the validator reads none",
		},
		{
			"post_oauth2_revoke",
			`grant_type.* is missing`,
			"the spec requires a field that it does not declare; it is sent, but the validator reads only declared ones",
		},
	}
	slackExceptions = []exception{
		{
			".*",
			`(parameter|property) \\"token\\" .*(is missing|required but missing)`,
			"the token parameter is the credential, which goes in the Authorization header instead",
		},
	}
	githubExceptions = []exception{
		{
			".*",
			`input matches more than one oneOf`,
			"oneOf is published as anyOf, so the API judges a value that fits several alternatives",
		},
	}
)

type sample struct {
	file       string
	operations int
	exceptions []exception
}

func TestEveryOperationMakesAValidRequest(t *testing.T) {
	for slug, s := range map[string]sample{
		"shapes":   {"conformance/openapi/testdata/shapes.yaml", 7, nil},
		"swagger":  {"conformance/openapi/testdata/swagger.yaml", 4, nil},
		"petstore": {"../shared/inputs/openapi30-petstore.yaml", 19, nil},
		"notion":   {"../shared/inputs/openapi31-notion.json", 24, nil},
		"box":      {"../shared/inputs/openapi30-box.json", 296, boxExceptions},
		"slack":    {"../shared/inputs/swagger20-slack.json", 174, slackExceptions},
		"github":   {"conformance/node/node_modules/@octokit/openapi/generated/api.github.com.json", 1234, githubExceptions},
	} {
		t.Run(slug, func(t *testing.T) {
			t.Parallel()
			s.check(t, slug)
		})
	}
}

func (s sample) check(t *testing.T, slug string) {
	file := filepath.Join(testenv.Root(), s.file)
	if _, err := os.Stat(file); err != nil && strings.HasPrefix(s.file, "..") {
		t.Skip(err)
	} else if err != nil {
		testenv.Missing(t, s.file)
	}
	api := newAPI(t)
	g := harness.Start(t, "tools: {max: 2000}\n"+allowAll+api.connector(slug, file, "auth: {type: bearer}"))
	routes := loadRoutes(t, file)
	g.Credential(slug, "the-accounts-token")
	imported := show(t, g, slug)
	if len(imported.Actions) != s.operations {
		t.Errorf("%d of %d operations were imported: %s %+v", len(imported.Actions), s.operations, imported.Problem, imported.Skipped)
	}
	client := g.Raw(g.Token().Secret, gatewaytest.Modern)
	published := map[string][]byte{}
	for _, tool := range rawjson.Elements(rawjson.Fields(client.Send(client.Request("tools/list", "", "")).Result).Get("tools")) {
		published[rawjson.Fields(tool).Text("name")] = rawjson.Fields(tool).Get("inputSchema")
	}
	excepted := make([]int, len(s.exceptions))
	for _, action := range imported.Actions {
		tool := tools.ToolName(slug, action.Name)
		toolstest.ClientRules(t, tool, published[tool])
		for _, args := range samples(t, published[tool]) {
			if result := client.Call(tool, args); result.Status != "ok" {
				t.Errorf("%s %.300s: %.600s", tool, args, result.Text)
				continue
			}
			request, _ := api.take(t)
			for _, fault := range validate(routes[action.Name], request) {
				if i := slices.IndexFunc(s.exceptions, func(e exception) bool { return e.covers(action.Name, fault) }); i >= 0 {
					excepted[i]++
				} else {
					t.Errorf("%s %.300s: %.600s", tool, args, brief(fault))
				}
			}
		}
	}
	for i, e := range s.exceptions {
		t.Logf("%d objections set aside: %s", excepted[i], e.why)
		if excepted[i] == 0 {
			t.Error("that exception is no longer needed")
		}
	}
}

// samples returns arguments with only what is required, and with everything.
func samples(t *testing.T, published []byte) (all []string) {
	for _, full := range []bool{false, true} {
		args, err := json.Marshal(generate(gatewaytest.Decode[object](t, string(published)), full))
		gatewaytest.Check(t, err)
		all = append(all, string(args))
	}
	return slices.Compact(all)
}

func (e exception) covers(action string, fault error) bool {
	return regexp.MustCompile("^("+e.actions+")$").MatchString(action) && regexp.MustCompile(e.objection).MatchString(brief(fault))
}

// brief leaves out the schemas and values that the validator quotes.
func brief(fault error) string {
	return fmt.Sprintf("%q", regexp.MustCompile(`(?s)\nSchema:.*?\nValue:.*?\n( \||$)`).ReplaceAllString(fault.Error(), ";"))
}
