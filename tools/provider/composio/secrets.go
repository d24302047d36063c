package composio

// Secrets returns the project's API key.
func (k *toolkit) Secrets() []string { return k.key.Value.Secrets() }
