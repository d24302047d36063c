// Package tools describes what can be called: actions, the catalogues that list and search them, and the providers
// that carry them out. It knows nothing of callers or rules.
//
// The broker asks a [Provider] to Discover what a [Target] offers, which is a connector as one account reaches it. The
// [Listing] that comes back becomes a [Catalogue] of [Action] values. Once the broker has judged and recorded a call,
// it asks the provider to Invoke it. The provider returns a result, or a [Failure] whose [Fate] says whether the call
// may have run. The providers, and the steps for adding one, are in gatehouse/tools/provider.
package tools
