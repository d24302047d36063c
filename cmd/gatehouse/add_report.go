package main

import (
	"gatehouse/broker/onboard"
	"gatehouse/broker/project"
	"gatehouse/policy"
	"gatehouse/server/gateway"
	"gatehouse/tools/apps"
)

// toolsShown is how many tools of each risk a long list is cut to.
const toolsShown = 10

func describePlan(w *textWriter, p *onboard.Plan) {
	w.line("Added %s, %s, to %s.", p.Entry.Slug, p.What(), p.Draft.Path)
	if p.Address != "" {
		w.line("Calls go to %s", p.Address)
	}
	describeTools(w, p)
	for _, note := range p.Notes {
		w.line("%s", note)
	}
	w.line("")
	w.line("Next:")
	w.row("  gatehouse serve", "unless it is running with this manifest, and so has picked this up")
	describeSignIn(w, p)
}

func describeTools(w *textWriter, p *onboard.Plan) {
	if len(p.Tools) == 0 {
		return
	}
	w.line("")
	w.line("It has %s, of which %d can write:", counted(len(p.Tools), "tool"), p.Writes)
	seen := map[policy.Risk]int{}
	hidden := 0
	for _, tool := range p.Tools {
		seen[tool.Risk]++
		if seen[tool.Risk] > toolsShown && len(p.Tools) > 3*toolsShown {
			hidden++
			continue
		}
		w.row("  "+tool.Name, string(tool.Risk), string(tool.Decision))
	}
	if hidden > 0 {
		w.line(
			"  and %d more; in all %d destructive, %d write, %d read",
			hidden,
			seen[policy.Destructive],
			seen[policy.Write],
			seen[policy.Read],
		)
	}
	w.line("")
}

func describeSignIn(w *textWriter, p *onboard.Plan) {
	slug := p.Entry.Slug
	step := func(command, why string) { w.row("  gatehouse connectors "+command, why) }
	switch p.SignIn {
	case apps.OAuth:
		step("connect "+slug, "signs you in, in the browser")
	case apps.Token:
		step("credential "+slug+" -", "asks for your token or key, and stores it sealed")
	case apps.OAuthClient:
		step("connect "+slug, "signs you in, once it has a client")
		w.line("")
		w.line(
			"It wants a client that is registered beforehand. Register one with the vendor, " +
				"with this redirect URL (or the same path at your --public-url):",
		)
		w.line("  http://%s%s%s", gateway.DefaultListen, project.ConnectPath(p.Draft.Manifest.Project, slug), project.CallbackPath)
		w.line("Then give the connector this line, and start the server with the client's secret in that variable:")
		w.line("  auth: {oauth: {client_id: YOUR_CLIENT_ID, client_secret_env: CLIENT_SECRET}}")
		w.line("If the vendor also issues tokens, `gatehouse connectors credential %s -` is quicker.", slug)
	case apps.None:
		step("show "+slug, "lists its tools; it has asked for no account")
	default:
		step("show "+slug, "lists its tools, and says if it needs an account")
		step("connect "+slug, "gives it one, in the browser")
	}
}
