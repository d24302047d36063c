package catalogue

import (
	"maps"
	"slices"
	"strings"

	"gatehouse/tools"
)

// A History says where one account's earlier, accepted definitions are. While a
// pinned action waits for an admin, an account is shown one that it listed itself,
// since what another account lists may be private. The zero value has none.
type History struct {
	// Key is equal for two histories only if they are the same.
	Key string
	// catalogues holds the digest of a stored catalogue, by action name.
	catalogues map[string]string
}

func newHistory(catalogues map[string]string) History {
	var key strings.Builder
	for _, name := range slices.Sorted(maps.Keys(catalogues)) {
		key.WriteString(" " + name + "=" + catalogues[name])
	}
	return History{Key: key.String(), catalogues: catalogues}
}

// earlierOf returns a copy of a stored listing's Earlier, and never nil. A listing that was stored before histories were
// kept has none. The baseline is then used instead, provided that no other account can have put a definition there.
func (l *Library) earlierOf(src Source, stored storedListing) map[string]string {
	earlier := map[string]string{}
	if !src.Pin {
		return earlier
	}
	maps.Copy(earlier, stored.Earlier)
	baseline := l.Baseline(src.Connector)
	if stored.Earlier != nil || stored.Digest == "" || baseline == nil || l.othersHaveListed(src) {
		return earlier
	}
	for name, entry := range baseline.Actions {
		if entry.Catalogue != "" {
			earlier[name] = entry.Catalogue
		}
	}
	return earlier
}

func (l *Library) othersHaveListed(src Source) bool {
	for key, other := range l.listings.All() {
		if key != src.Key && other.Digest != "" && strings.HasPrefix(key, src.Connector+"/") {
			return true
		}
	}
	return false
}

// nextEarlier returns the Earlier of the listing that replaces before. The digest is that of the new listing's catalogue,
// and c is that catalogue if it was fetched just now, or else nil. An action is remembered while its present definition is
// not accepted.
func (l *Library) nextEarlier(src Source, before storedListing, digest string, c *tools.Catalogue) map[string]string {
	earlier := l.earlierOf(src, before)
	if !src.Pin {
		return earlier
	}
	baseline := l.Baseline(src.Connector)
	if before.Digest != "" && before.Digest != digest {
		if replaced, err := l.load(before.Digest); err == nil {
			for _, a := range replaced.Actions {
				if baseline.entry(a.Name).accepts(a) {
					earlier[a.Name] = before.Digest
				}
			}
		}
	}
	if c == nil {
		return earlier
	}
	for _, a := range c.Actions {
		if baseline.entry(a.Name).accepts(a) {
			delete(earlier, a.Name)
		}
	}
	return earlier
}
