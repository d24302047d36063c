package manifest

import "gatehouse/policy"

// An Entry is a connector as it is written into the file.
type Entry struct {
	Slug       string            `yaml:"slug"`
	Name       string            `yaml:"name,omitempty"`
	Provider   string            `yaml:"provider"`
	URL        string            `yaml:"url,omitempty"`
	Transport  string            `yaml:"transport,omitempty"`
	Command    string            `yaml:"command,omitempty"`
	Args       []string          `yaml:"args,omitempty,flow"`
	Env        map[string]string `yaml:"env,omitempty"`
	Cwd        string            `yaml:"cwd,omitempty"`
	App        string            `yaml:"app,omitempty"`
	Endpoint   string            `yaml:"endpoint,omitempty"`
	Spec       string            `yaml:"spec,omitempty"`
	BaseURL    string            `yaml:"base_url,omitempty"`
	PublicOnly bool              `yaml:"public_only,omitempty"`
	Headers    map[string]string `yaml:"headers,omitempty"`
	Auth       *EntryAuth        `yaml:"auth,omitempty,flow"`
	Accounts   []EntryAccount    `yaml:"accounts,omitempty"`
	Policies   []EntryRule       `yaml:"policies,omitempty"`
}

// An EntryAuth says where an account's credential goes.
type EntryAuth struct {
	Type   string      `yaml:"type"`
	In     string      `yaml:"in,omitempty"`
	Name   string      `yaml:"name,omitempty"`
	Names  []string    `yaml:"names,omitempty"`
	Prefix string      `yaml:"prefix,omitempty"`
	OAuth  *EntryOAuth `yaml:"oauth,omitempty"`
}

// An EntryOAuth is an OAuth client that was registered beforehand.
type EntryOAuth struct {
	ClientID        string   `yaml:"client_id,omitempty"`
	ClientSecretEnv string   `yaml:"client_secret_env,omitempty"`
	Scopes          []string `yaml:"scopes,omitempty"`
}

// An EntryAccount is a project account whose secret is in an environment variable.
type EntryAccount struct {
	Label     string `yaml:"label"`
	SecretEnv string `yaml:"secret_env"`
}

// An EntryRule is one of a connector's rules.
type EntryRule struct {
	Match string        `yaml:"match"`
	Risk  []policy.Risk `yaml:"risk,omitempty,flow"`
	// Outside is outside_address.
	Outside bool           `yaml:"outside_address,omitempty"`
	Action  policy.Verdict `yaml:"action"`
}

// ForWrites is the policies that give every write a verdict, whatever the project's default_mode.
func ForWrites(v policy.Verdict) []EntryRule {
	return []EntryRule{{Match: "*", Risk: []policy.Risk{policy.Write, policy.Destructive}, Action: v}}
}

// AddConnectors drafts m with more connectors at the end of its list.
func (m *Manifest) AddConnectors(entries ...Entry) (*Draft, error) {
	return m.draft(m.Path, func(text string) (_ string, err error) {
		for _, e := range entries {
			if text, err = insertItem(text, listName{key: "connectors"}, atEnd, e); err != nil {
				return "", err
			}
		}
		return text, nil
	})
}
