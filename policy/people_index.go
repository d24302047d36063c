package policy

import "strings"

// A peopleIndex holds items by the entries of People lists, so that those which name a caller are found
// without reading every list.
type peopleIndex[Item any] map[string][]indexedEntry[Item]

type indexedEntry[Item any] struct {
	entry string
	item  Item
}

// indexKey is equal for entries that differ only in letter case.
func indexKey(entry string) string { return strings.ToLower(strings.ToUpper(entry)) }

func (index peopleIndex[Item]) add(people People, item Item) {
	for _, entry := range people {
		key := indexKey(entry)
		index[key] = append(index[key], indexedEntry[Item]{entry: entry, item: item})
	}
}

// naming yields the item of each entry that names the caller. An item comes once for each such entry.
func (index peopleIndex[Item]) naming(c *Caller) func(yield func(Item) bool) {
	return func(yield func(Item) bool) {
		if len(index) == 0 {
			return
		}
		for _, entry := range entriesFor(c) {
			for _, indexed := range index[indexKey(entry)] {
				if !entryNames(indexed.entry, c) {
					continue
				}
				if !yield(indexed.item) {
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
