package auth

import (
	"cmp"
	"maps"
	"slices"

	"gatehouse/policy"
)

// A TrailHolder is a token, with the trail that its calls go on. Several tokens may have one trail.
type TrailHolder struct {
	Token
	TrailID string
}

// TrailHolders lists the tokens whose trails a person may see and clear: their own, and
// those of the agents in the projects that they administer. The owner also has the command line on the server's machine.
func (t *Tokens) TrailHolders(person *policy.Caller) (holders []TrailHolder) {
	add := func(g *grant) {
		if g.User == person.User || g.User == "" && t.manages(person, g) {
			holders = append(holders, TrailHolder{Token: g.Token, TrailID: cmp.Or(g.Trail, g.Token.ID)})
		}
	}
	for _, g := range t.grants.All() {
		add(g)
	}
	declared := t.envTokens.current().byID
	for _, id := range slices.Sorted(maps.Keys(declared)) {
		add(declared[id])
	}
	if person.Owner {
		local := Token{ID: policy.LocalTokenID, Kind: PersonalToken, Name: CommandLineName + " on the server's machine"}
		holders = append(holders, TrailHolder{Token: local, TrailID: policy.LocalTokenID})
	}
	return holders
}
