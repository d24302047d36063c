package policy_test

import (
	"encoding/json"
	"fmt"

	"gatehouse/policy"
)

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// The first rule that applies decides. Without one, a read runs and a write is held.
func Example() {
	rules := policy.Compile(policy.Project{
		Rules:      []policy.Rule{{Match: must(policy.ParsePattern("*.delete*")), Verdict: policy.Block}},
		Connectors: map[string]*policy.Connector{"desk": {}},
	})
	ada := &policy.Caller{User: "1", Email: "ada@example.com"}

	for _, action := range []policy.Action{
		{Connector: "desk", Name: "get_ticket", Risk: policy.Read},
		{Connector: "desk", Name: "send_mail", Risk: policy.Write},
		{Connector: "desk", Name: "delete_ticket", Risk: policy.Destructive},
	} {
		decision := rules.For(action).Decide(policy.Input{Caller: ada})
		fmt.Println(action, decision.Verdict, decision.Source)
	}
	// Output:
	// desk.get_ticket always_run default_mode
	// desk.send_mail require_approval default_mode
	// desk.delete_ticket block project
}

// A condition that cannot tell whether an argument matches counts against the call.
func ExampleActionRules_Decide() {
	limit := must(policy.ParseNumber("100"))
	rules := policy.Compile(policy.Project{
		AllowAll: true,
		Rules: []policy.Rule{{
			Match:      must(policy.ParsePattern("pay.refund")),
			Conditions: []policy.Condition{{Arg: policy.Path{"amount"}, Bounds: policy.Bounds{GT: &limit}}},
			Verdict:    policy.RequireApproval,
		}},
		Connectors: map[string]*policy.Connector{"pay": {}},
	})
	refund := rules.For(policy.Action{Connector: "pay", Name: "refund", Risk: policy.Write})
	ada := &policy.Caller{User: "1", Email: "ada@example.com"}

	for _, amount := range []any{json.Number("20"), json.Number("500"), "twenty"} {
		decision := refund.Decide(policy.Input{Caller: ada, Arguments: map[string]any{"amount": amount}})
		fmt.Println(amount, decision.Verdict, "unsure:", decision.Unsure)
	}
	// Output:
	// 20 always_run unsure: false
	// 500 require_approval unsure: false
	// twenty require_approval unsure: true
}
