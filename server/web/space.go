package web

import "strings"

// A spaceNotice says that the store is low on room, or full.
type spaceNotice struct {
	Full    bool
	Problem string
	Remedy  []phrase
}

// A phrase is a part of a sentence, which may be a command.
type phrase struct {
	Text string
	Code bool
}

// spaceNotice warns admins in good time, and tells everyone once their calls are refused.
func (p *Pages) spaceNotice(v *visit, project string) *spaceNotice {
	person := v.session.Person
	m, err := p.core.Projects.Open(person, project)
	admin := person.Owner || err == nil && m.Access.IsAdmin(person)
	space := p.core.StoreSpace(v.r.Context())
	if !space.Low() || !admin && !space.Full {
		return nil
	}
	notice := &spaceNotice{Full: space.Full, Problem: sentence(space.Problem())}
	remedy := " Tell the server’s owner."
	if admin {
		remedy = " " + space.Remedy()
	}
	for i, text := range strings.Split(remedy, "`") {
		notice.Remedy = append(notice.Remedy, phrase{Text: text, Code: i%2 == 1})
	}
	return notice
}
