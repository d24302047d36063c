package auth

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"gatehouse/policy/manifest"
)

const (
	minDeclaredToken    = 32
	minDeclaredAlphabet = 8
)

// declaredTokens are the tokens that agents' token_env keys name. They are never
// stored: they follow from the manifests in force and the environment.
type declaredTokens struct {
	projects     []*manifest.Manifest
	byHash, byID map[string]*grant
}

// CheckAgentTokens refuses manifests whose agents' token_env variables are weak
// or hold the same token, and warns of those that are not set.
func (s *Service) CheckAgentTokens(projects []*manifest.Manifest) error {
	_, unset, err := s.readDeclared(projects)
	for _, a := range unset {
		s.opts.Log.Warn().Str(
			"agent",
			a.Name,
		).Msgf(
			"%s: the variable %s is not set, so the agent has no token from it",
			a.Place,
			a.TokenEnv,
		)
	}
	return err
}

// declared reads the environment only when a manifest has changed.
func (s *Service) declared() *declaredTokens {
	projects := s.opts.Projects()
	d := s.fromEnv.Load()
	if d == nil || !slices.Equal(d.projects, projects) {
		d, _, _ = s.readDeclared(projects) // faults were reported at the load, and give no token
		s.fromEnv.Store(d)
	}
	return d
}

func (s *Service) readDeclared(projects []*manifest.Manifest) (d *declaredTokens, unset []*manifest.Agent, faults error) {
	d = &declaredTokens{projects, map[string]*grant{}, map[string]*grant{}}
	for _, m := range projects {
		for _, name := range slices.Sorted(maps.Keys(m.Agents)) {
			a := m.Agents[name]
			if a.TokenEnv == "" || !a.Enabled {
				continue
			}
			token := strings.TrimSpace(os.Getenv(a.TokenEnv))
			fault := weakness(token)
			if other := d.byHash[hash(token)]; other != nil {
				fault = fmt.Sprintf("is also the token of the agent %s in the project %s", other.Token.Agent, other.Token.Project)
			}
			switch {
			case token == "":
				unset = append(unset, a)
			case fault != "":
				faults = errors.Join(
					faults,
					fmt.Errorf(
						"%s: the token in %s, for the agent %s, %s: set it to the output of `openssl rand -hex 32`",
						a.Place,
						a.TokenEnv,
						name,
						fault,
					),
				)
			default:
				// The id changes with the token, so that a new one cancels what the old one left pending.
				id := "env-" + s.key.Digest("auth.declared", []byte(m.Project), []byte(name), []byte(token))[:16]
				g := &grant{
					Hash:  hash(token),
					Token: Token{ID: id, Kind: AgentToken, Name: a.TokenEnv, Project: m.Project, Agent: name, Audience: MCP},
				}
				d.byHash[g.Hash], d.byID[id] = g, g
			}
		}
	}
	return d, unset, faults
}

// weakness says what is wrong with a token that someone chose, or is "".
func weakness(token string) string {
	switch {
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "holds spaces or other characters that a header cannot carry"
	case len(token) < minDeclaredToken:
		return fmt.Sprintf("is shorter than %d characters", minDeclaredToken)
	case len(slices.Compact(slices.Sorted(slices.Values([]byte(token))))) < minDeclaredAlphabet || strings.Contains(token[1:], token[:minDeclaredToken/2]):
		return "repeats itself, so it could be guessed"
	}
	return ""
}
