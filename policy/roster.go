package policy

import "strings"

// A roster files items under the entries of People lists, so that those which name a caller are found without reading every list.
type roster[Item any] map[string][]rosterEntry[Item]

type rosterEntry[Item any] struct {
	entry string
	item  Item
}

// rosterKey is equal for entries that differ only in letter case.
func rosterKey(entry string) string { return strings.ToLower(strings.ToUpper(entry)) }

func (r roster[Item]) add(people People, item Item) {
	for _, entry := range people {
		key := rosterKey(entry)
		r[key] = append(r[key], rosterEntry[Item]{entry, item})
	}
}

// naming yields the item of each entry that names the caller. An item comes once for each such entry.
func (r roster[Item]) naming(c *Caller) func(yield func(Item) bool) {
	return func(yield func(Item) bool) {
		if len(r) == 0 {
			return
		}
		for _, entry := range entriesFor(c) {
			for _, filed := range r[rosterKey(entry)] {
				if names(filed.entry, c) && !yield(filed.item) {
					return
				}
			}
		}
	}
}

// entriesFor returns every entry that could name a caller.
func entriesFor(c *Caller) []string {
	domain := c.Email[strings.LastIndexByte(c.Email, '@')+1:]
	entries := []string{"user:" + c.Email, "domain:" + domain, "agent:" + c.Agent}
	for _, group := range c.Groups {
		entries = append(entries, "group:"+group)
	}
	return entries
}
