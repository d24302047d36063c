package policy

import "testing"

func TestADefaultIsTakenOnceHoweverManyElementsLackIt(t *testing.T) {
	guests := make([]any, 1000)
	for i := range guests {
		guests[i] = map[string]any{}
	}
	args := &arguments{
		object:   argumentOf(map[string]any{"guests": guests}),
		defaults: func([]string) (any, bool) { return []any{"a", "b"}, true },
	}
	args.judge(&Condition{Arg: Path{"guests", "roles"}})
	if got := args.found[0].values; len(got) != 2 {
		t.Errorf("the path leads to %d values, want the default's 2", len(got))
	}
}
