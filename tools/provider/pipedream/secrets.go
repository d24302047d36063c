package pipedream

// Secrets returns the secret of the project's OAuth client.
func (a *app) Secrets() []string { return []string{a.client.secret} }
