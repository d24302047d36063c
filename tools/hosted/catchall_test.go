package hosted

import (
	"testing"

	"gatehouse/tools"
)

func TestCatchAllsAreKnownByName(t *testing.T) {
	for name, want := range map[string]bool{
		"custom_request": true, "make_api_call": true, "send_any_request": true, "make_a_request": true, "proxy": true,
		"batch_request":     true,
		"run_graphql_query": true, "execute_graph_ql_mutation": true, "run_script": true, "execute_anonymous_apex": true,
		"multi_execute_tool":  true,
		"create_pull_request": false, "list_api_requests": false, "create_call": false, "search_code": false, "get_graphql_schema": false,
		"update_proxy_settings": false, "run_report": false, "execute_sql": false,
	} {
		if got := whyCatchAll("github", &tools.Action{Base: name, Definition: []byte(`{}`)}); (got != "") != want {
			t.Errorf("%s: got %q, want it left out: %v", name, got, want)
		}
	}
	if whyCatchAll("HTTP", &tools.Action{Base: "get", Definition: []byte(`{}`)}) == "" {
		t.Error("a tool of the http app is kept")
	}
	webhook := &tools.Action{Base: "create_webhook", Definition: []byte(`{"inputSchema":{"properties":{"method":{},"url":{}}}}`)}
	if got := whyCatchAll("github", webhook); got != "" {
		t.Errorf("a webhook is left out because it %s", got)
	}
}
