// Package provider has no code. Each of its folders is one provider, which a connector names with its `provider` key.
//
// # Adding a provider
//
// First write the provider, in a folder of its own. Start from the one that is most like it:
//
//   - For another way of describing an HTTP API, copy routes, which is the smallest. Write one function that turns the
//     description into actions with rest.NewAction, and return rest.NewProvider(spec.Shared(log, thatFunction)). Package
//     rest then builds, previews and sends the requests, and package spec fetches and caches the description.
//   - For a vendor that keeps the accounts and runs the tools, copy composio. Implement hosted.App, and return hosted.New.
//   - For another protocol, implement tools.Provider, as graphql and mcp do.
//
// Then make it known:
//
//  1. Give it its name and its keys in policy/manifest/provider.go, and the same in docs/gatehouse.schema.json.
//  2. Put each key's field on manifest.Connector. If it says where actions come from or where calls go, add it to
//     sourceFields, addressesOf and egressScope in broker/project/connector.go. Approvals and the outbound guard rely on those.
//  3. Add the provider under its name to the map in server/gateway/providers.go.
//  4. If `gatehouse connectors add` and the console should offer it, add it to the list in broker/onboard/onboard.go,
//     and teach detect.go there to recognise it.
//  5. Describe it under docs/reference, and test it in its own folder on an in-process gateway, as routes does.
//
// # What a provider must do
//
// The broker has checked the caller, the arguments and the rules before Invoke, and records the outcome after it. It
// relies on the provider for these things:
//
//   - Make HTTP requests with tools.Target.Send, which attaches and renews the credential and goes through the outbound
//     guard. Read replies with tools.Target.ReadBody, which keeps to the limits on size and memory.
//   - Pass whatever the downstream says through tools.Credential.Blank, since a server may echo the secret.
//   - Give each error the right tools.Fate. Refused tells a model that nothing happened, so use it only when that is
//     certain. Never send a call twice unless tools.Invocation.Repeatable allows it.
//   - Implement tools.Checker if the request is anything but the arguments as they are, so that rules judge what is sent.
package provider
