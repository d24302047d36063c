package web

import "strings"

// A roomNotice says that the store is low on room, or full.
type roomNotice struct {
	Full    bool
	Problem string
	Mend    []phrase
}

// A phrase is a part of a sentence, which may be a command.
type phrase struct {
	Text string
	Code bool
}

// roomNotice warns admins in good time, and tells everyone once their calls are refused.
func (p *Pages) roomNotice(v *visit, project string) *roomNotice {
	person := v.session.Person
	m, err := p.core.Projects.Open(person, project)
	admin := person.Owner || err == nil && m.Access.IsAdmin(person)
	space := p.core.StoreSpace(v.r.Context())
	if !space.Low() || !admin && !space.Full {
		return nil
	}
	notice := &roomNotice{Full: space.Full, Problem: sentence(space.Problem())}
	mend := " Tell the server’s owner."
	if admin {
		mend = " " + space.Remedy()
	}
	for i, text := range strings.Split(mend, "`") {
		notice.Mend = append(notice.Mend, phrase{Text: text, Code: i%2 == 1})
	}
	return notice
}
