package auth

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/seal"
	"gatehouse/policy/manifest"
)

const (
	minEnvTokenLength = 32
	// minEnvTokenAlphabet is how many different characters a token must have.
	minEnvTokenAlphabet = 8
)

// EnvTokens holds the tokens that agents' token_env keys name. They are never
// stored: they follow from the manifests in force and the environment.
type EnvTokens struct {
	projects Projects
	key      *seal.Key
	log      zerolog.Logger
	latest   atomic.Pointer[envGrants]
}

// envGrants is what the environment gave for one set of manifests. It does not change once it is made.
type envGrants struct {
	projects     []*manifest.Manifest
	byHash, byID map[string]*grant
	// unset lists the agents whose variable is empty, and faults says why other tokens cannot be used.
	unset  []*manifest.Agent
	faults error
}

// Check refuses manifests whose agents' token_env variables are weak or hold
// the same token, and warns of those that are not set. It puts nothing in force.
func (e *EnvTokens) Check(projects []*manifest.Manifest) error {
	found := e.read(projects)
	for _, agent := range found.unset {
		e.log.Warn().Str("agent", agent.Name).
			Msgf("%s: the variable %s is not set, so the agent has no token from it", agent.Place, agent.TokenEnv)
	}
	return found.faults
}

// current returns the grants for the manifests in force. It reads the environment only when a manifest has changed.
// A faulty token gets no grant, and [EnvTokens.Check] has reported it when its manifest was loaded.
func (e *EnvTokens) current() *envGrants {
	projects := e.projects()
	found := e.latest.Load()
	if found == nil || !slices.Equal(found.projects, projects) {
		found = e.read(projects)
		e.latest.Store(found)
	}
	return found
}

func (e *EnvTokens) read(projects []*manifest.Manifest) *envGrants {
	found := &envGrants{projects: projects, byHash: map[string]*grant{}, byID: map[string]*grant{}}
	for _, m := range projects {
		for _, name := range slices.Sorted(maps.Keys(m.Agents)) {
			agent := m.Agents[name]
			if agent.TokenEnv == "" || !agent.Enabled {
				continue
			}
			token := strings.TrimSpace(os.Getenv(agent.TokenEnv))
			if token == "" {
				found.unset = append(found.unset, agent)
				continue
			}
			if fault := found.faultOf(token); fault != "" {
				err := fmt.Errorf("%s: the token in %s, for the agent %s, %s: set it to the output of `openssl rand -hex 32`",
					agent.Place, agent.TokenEnv, name, fault)
				found.faults = errors.Join(found.faults, err)
				continue
			}
			// The id changes with the token, so that a new token cancels the approvals that the old one left pending.
			id := "env-" + e.key.Digest("auth.declared", []byte(m.Project), []byte(name), []byte(token))[:16]
			g := &grant{
				Hash:  secrets.Hash(token),
				Token: Token{ID: id, Kind: AgentToken, Name: agent.TokenEnv, Project: m.Project, Agent: name, Audience: MCP},
			}
			found.byHash[g.Hash] = g
			found.byID[id] = g
		}
	}
	return found
}

// faultOf says why a token that someone chose cannot join the others, or returns "".
func (e *envGrants) faultOf(token string) string {
	if other := e.byHash[secrets.Hash(token)]; other != nil {
		return fmt.Sprintf("is also the token of the agent %s in the project %s", other.Token.Agent, other.Token.Project)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "holds spaces or other characters that a header cannot carry"
	}
	if len(token) < minEnvTokenLength {
		return fmt.Sprintf("is shorter than %d characters", minEnvTokenLength)
	}
	alphabet := slices.Compact(slices.Sorted(slices.Values([]byte(token))))
	beginningRecurs := strings.Contains(token[1:], token[:minEnvTokenLength/2])
	if len(alphabet) < minEnvTokenAlphabet || beginningRecurs {
		return "repeats itself, so it could be guessed"
	}
	return ""
}
