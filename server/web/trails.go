package web

import (
	"slices"

	"gatehouse/auth"
	"gatehouse/broker/admin"
)

// maxRanShown is how many of a trail's actions its row names.
const maxRanShown = 4

// A trailRow is a trail that is not empty, with the tokens that have it.
type trailRow struct {
	Holders []auth.TrailHolder
	// Ran holds the newest actions, and More counts the rest.
	Ran  []admin.Ran
	More int
}

// trailRows lists the trails that the person may clear, the most recently used first.
func (p *Pages) trailRows(v *visit) (rows []*trailRow, _ error) {
	read, err := p.core.Admin.Trails.Reader(v.r.Context())
	if err != nil {
		return nil, err
	}
	byTrail := map[string]*trailRow{}
	for _, holder := range p.auth.Tokens.TrailHolders(v.session.Person) {
		if row := byTrail[holder.TrailID]; row != nil {
			row.Holders = append(row.Holders, holder)
			continue
		}
		ran := read(holder.TrailID)
		if len(ran) == 0 {
			continue
		}
		shown := ran[:min(len(ran), maxRanShown)]
		row := &trailRow{Holders: []auth.TrailHolder{holder}, Ran: shown, More: len(ran) - len(shown)}
		byTrail[holder.TrailID] = row
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b *trailRow) int { return b.Ran[0].At.Compare(a.Ran[0].At) })
	return rows, nil
}

// clearTrail empties the trail of a token. One that has gone, or is not the person's, leaves nothing for them to clear.
func (p *Pages) clearTrail(v *visit, tokenID string) error {
	for _, holder := range p.auth.Tokens.TrailHolders(v.session.Person) {
		if holder.ID != tokenID {
			continue
		}
		client := admin.Client{TokenID: holder.ID, TrailID: holder.TrailID, Name: holder.Name, Project: holder.Project}
		if err := p.core.Admin.Trails.Clear(v.r.Context(), v.session.Person, client); err != nil {
			return p.showTokens(v, tokensView{}, err)
		}
	}
	return v.redirect(tokensPath + "#trails")
}
