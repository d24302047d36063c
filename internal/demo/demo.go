// Package demo holds what `gatehouse demo` puts around the real gateway: a pretend help desk, payroll and web
// behind it, a manifest, and a client in front. It knows the gateway only as any MCP client does.
package demo

import "fmt"

// Agent is the name of the manifest's agent.
const Agent = "assistant"

// Manifest returns the demo's manifest, for [Systems] at this URL.
func Manifest(systemsURL string) string {
	return fmt.Sprintf(`# Edit this file while the demo runs: Gatehouse reloads it when you save.
project: {name: demo}

# What no rule decides: reads run, and all else waits for a person.
# So does a read that opens an outside address after the client has seen private data.
policy: {default_mode: risk}

policies:
  - match: "*delete*"
    action: block
    description: Nothing is deleted through Gatehouse.

connectors:
  - slug: helpdesk
    name: Help desk
    provider: mcp
    url: %[1]s/helpdesk
    auth: {type: bearer}
    policies:
      - match: add_note
        action: always_run
        description: Customers do not see notes.
      - match: send_mail
        action: always_run
        conditions: [{arg: to, match: "*@example.com"}]
        budget: {max: 20, every: 24h}
        description: Mail to colleagues needs no approval, up to 20 a day.
      - match: send_mail
        action: require_approval
        description: A person reads every mail to a customer before it goes.
  - slug: payroll
    name: Payroll
    provider: mcp
    url: %[1]s/payroll
    auth: {type: bearer}
  - slug: web
    name: Web
    provider: mcp
    url: %[1]s/web

agents:
  %[2]s:
    connectors: [helpdesk, payroll, web]
`, systemsURL, Agent)
}
