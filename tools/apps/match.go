package apps

import (
	"iter"
	"slices"
	"strings"
)

// How well an app fits a query, the best first.
const (
	fitsExactly = iota
	fitsName
	fitsDescription
	fitsButDeprecated
	doesNotFit
)

// matching returns the apps that have every word of query: the best first, and otherwise in the
// order given. It keeps at most limit of them, unless that is zero, and counts them all.
func matching(apps iter.Seq[App], query string, limit int) (best []App, total int) {
	words := strings.Fields(strings.ToLower(query))
	phrase := strings.Join(words, " ")
	var byFit [doesNotFit][]App
	for a := range apps {
		fit := a.fit(words, phrase)
		if fit == doesNotFit {
			continue
		}
		total++
		if limit == 0 || len(byFit[fit]) < limit {
			byFit[fit] = append(byFit[fit], a)
		}
	}
	best = slices.Concat(byFit[:]...)
	if limit > 0 {
		best = best[:min(len(best), limit)]
	}
	return best, total
}

func (a *App) fit(words []string, phrase string) int {
	name := strings.ToLower(a.Name)
	title := strings.ToLower(a.Title)
	if !strings.Contains(phrase, "io.github") {
		// Every publisher with a GitHub account has this prefix, which says nothing of the app.
		name = strings.TrimPrefix(name, "io.github.")
	}
	fit := fitsName
	description := ""
	for _, word := range words {
		if strings.Contains(name, word) || strings.Contains(title, word) {
			continue
		}
		if fit == fitsName {
			fit = fitsDescription
			description = strings.ToLower(a.Description)
		}
		if !strings.Contains(description, word) {
			return doesNotFit
		}
	}
	_, ownName, _ := strings.Cut(name, "/")
	switch {
	case a.Deprecated:
		return fitsButDeprecated
	case phrase != "" && (phrase == name || phrase == ownName || phrase == title):
		return fitsExactly
	}
	return fit
}
