package wide

import (
	"fmt"
	"strings"
)

// crowdedManifest has 20 agents, 500 actions and 60 rules for each step of scale. A third of the rules are about
// all actions for one agent, a third about some actions for another, and a third name approvers.
func (m *meter) crowdedManifest(scale int) (manifest string, slugs []string) {
	const connectors = 5
	var text strings.Builder
	text.WriteString("connectors:\n")
	desk := m.catalogued(100 * scale)
	for n := range connectors {
		slugs = append(slugs, fmt.Sprint("desk", n))
		text.WriteString(strings.Replace(desk, "desk", slugs[n], 1))
	}
	text.WriteString("agents:\n")
	for n := range 20 * scale {
		fmt.Fprintf(&text, "  bot%d: {connectors: all}\n", n)
	}
	text.WriteString("policies:\n")
	for n := range 20 * scale {
		fmt.Fprintf(&text, "  - {match: \"*.delete_*\", action: block, callers: [agent:bot%d]}\n", n)
		fmt.Fprintf(&text, "  - {match: \"*\", action: always_run, callers: [agent:bot%d]}\n", n)
		fmt.Fprintf(&text, "  - {match: \"*\", action: require_approval, callers: [group:team%d], approvers: [group:lead%[1]d]}\n", n)
	}
	text.WriteString("  - {match: \"*\", risk: write, action: block}\n")
	return text.String(), slugs
}

// wideManifest has 20 agents and 10 small connectors for each step of scale.
func (m *meter) wideManifest(scale int) (manifest string, slugs []string) {
	var text strings.Builder
	text.WriteString("connectors:\n")
	desk := m.catalogued(10)
	for n := range 10 * scale {
		text.WriteString(strings.Replace(desk, "desk", fmt.Sprint("desk", n), 1))
	}
	text.WriteString("agents:\n")
	for n := range 20 * scale {
		fmt.Fprintf(&text, "  bot%d: {connectors: all}\n", n)
	}
	return text.String(), []string{"desk0", fmt.Sprint("desk", 10*scale-1)}
}

// console opens the pages, and their twins in the REST API, of a usual project and of ones that are larger in every way at once.
// The size of each reply is in the name of its row.
func console(m *meter) {
	const project = "/projects/default"
	for _, shape := range []struct {
		unit     string
		manifest func(scale int) (string, []string)
	}{
		{"× agents, actions and rules", m.crowdedManifest}, {"× agents and connectors", m.wideManifest},
	} {
		for _, scale := range []int{1, 10, 20} {
			manifest, slugs := shape.manifest(scale)
			m.launch(manifest, slugs...)
			for _, t := range []trial{
				{name: "first Access page", op: m.page(project + "/access"), want: []string{"bot0"}, cold: true},
				{name: "Access page", op: m.page(project + "/access"), want: []string{"bot0"}},
				{name: "Access page, searched", op: m.page(project + "/access?q=desk0"), want: []string{"bot0"}},
				{name: "REST access", op: m.rest("GET /v1"+project+"/access", ""), want: []string{"bot0"}},
				{name: "page /", op: m.page("/"), want: []string{"desk0"}},
				{name: "page of connectors", op: m.page(project + "/connectors"), want: []string{"desk0"}},
				{name: "REST connectors", op: m.rest("GET /v1"+project+"/connectors", ""), want: []string{"desk0"}},
				{name: "page of a connector", op: m.page(project + "/connectors/desk0"), want: []string{"desk0"}},
				{name: "REST connector", op: m.rest("GET /v1"+project+"/connectors/desk0", ""), want: []string{"desk0"}},
				{name: "REST users", op: m.rest("GET /v1/users", ""), want: []string{"active"}},
			} {
				t.size = size{scale, shape.unit}
				if !t.cold {
					t.name += fmt.Sprintf(", %d KB", len(t.op()())/1000)
				}
				m.time(t)
			}
		}
	}
}
