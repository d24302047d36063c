package rest_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gatehouse/server/gateway"
)

var (
	seed = flag.Uint64("seed", 1, "the seed of the generated APIs, rules and calls")
	apis = flag.Int("apis", 60, "how many APIs to generate")
)

const callsEach = 90

// A subject is a generated API. It is two connectors: one under its rules, and one with
// none, through which the test learns what request a call would send.
type subject struct {
	slug       string
	operations []*operation
	// described is its spec and its rules, for a failure's message.
	described string
}

// Whenever two calls to one connector give the same request as a server reads it, and one
// is blocked or held, the other does not run unasked.
func TestCallsThatSendTheSameRequestGetNoFurtherThanEachOther(t *testing.T) {
	t.Parallel()
	g := generator{rand.New(rand.NewPCG(*seed, 0))}
	var subjects []subject
	var connectors []any
	files := map[string]string{}
	for i := range *apis {
		s := subject{slug: fmt.Sprint("api", i), operations: g.operations()}
		connector := object{
			"provider": pick(g, "openapi", "openapi", "openapi", "http", "postman"),
			"base_url": "$API",
			"spec":     s.slug + ".json",
		}
		switch connector["provider"] {
		case "openapi":
			files[s.slug+".json"] = g.openAPI(s.operations)
		case "postman":
			files[s.slug+".json"] = g.postman(s.operations)
		default:
			files[s.slug+".json"] = toJSON(g.routes(s.operations))
		}
		rules := []any{}
		for _, op := range s.operations {
			rules = append(rules, g.rules(op)...)
		}
		governed := maps.Clone(connector)
		maps.Copy(governed, object{"slug": s.slug, "policies": rules})
		connector["slug"] = "open-" + s.slug
		connectors = append(connectors, governed, connector)
		s.described = files[s.slug+".json"] + "\n" + toJSON(rules)
		subjects = append(subjects, s)
	}
	manifest := "policy: {default_mode: allow_all}\nlimits: [{per: caller, rate: 1000000/m}]\nconnectors:\n"
	for _, connector := range connectors {
		manifest += "  - " + toJSON(connector) + "\n"
	}
	b := start(t, manifest, files, func(s *gateway.Settings) { s.MaxPending = 100_000 })

	var total tally
	for _, s := range subjects {
		s.check(t, b, g, &total)
	}
	t.Logf("seed %d: %+v", *seed, total)
	if total.stopped < *apis || total.ran < *apis || total.invalid > total.calls/10 {
		t.Errorf("too few calls were stopped or run for the test to show anything: %+v", total)
	}
}

// A tally counts the calls that share their request with another, those among them that were
// refused as invalid, and the shared requests that were stopped or ran.
type tally struct{ calls, invalid, stopped, ran int }

func (s subject) check(t *testing.T, b *bench, g generator, total *tally) {
	byRequest := map[string][]string{}
	tried := map[string]bool{}
	for range callsEach {
		op := pick(g, s.operations...)
		call := op.name + " " + g.arguments(op)
		if tried[call] {
			continue
		}
		tried[call] = true
		name, args, _ := strings.Cut(call, " ")
		if request, ran := b.call(t, "open-"+s.slug+"."+name, args); ran {
			byRequest[request] = append(byRequest[request], call)
		}
	}
	for _, request := range slices.Sorted(maps.Keys(byRequest)) {
		if len(byRequest[request]) == 1 {
			continue
		}
		var stopped, unasked string
		for _, call := range byRequest[request] {
			name, args, _ := strings.Cut(call, " ")
			total.calls++
			switch outcome, ran := b.call(t, s.slug+"."+name, args); {
			case ran && outcome != request:
				t.Errorf("%s sent %s under rules, and %s without", call, outcome, request)
			case ran:
				unasked = call
			case outcome == blocked || outcome == held:
				stopped = call
			default:
				total.invalid++
			}
		}
		switch {
		case stopped != "" && unasked != "":
			t.Errorf("%s: %s is stopped, but %s runs, and both send %s\n%s", s.slug, stopped, unasked, request, s.described)
		case stopped != "":
			total.stopped++
		case unasked != "":
			total.ran++
		}
	}
}
