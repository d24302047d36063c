package tools

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"
)

const (
	// A word also finds its synonyms and, from minPrefix letters on, the longer words that
	// start with it. Such matches count for less than an exact one.
	synonymMatch, prefixMatch = 0.8, 0.6
	minPrefix                 = 4
	// fitBonus is what an action gains, as a share of its score, when the request accounts for all of
	// its name or title. It puts "Delete a file" before "Delete a file's watermark".
	fitBonus = 1.0
	// otherEffect is what is left of the score of an action that reads where the request writes, and so on.
	otherEffect = 0.6
)

// A Shelf is one connector's actions, as far as the searcher may see them.
type Shelf struct {
	// Connector holds the words that name the connector.
	Connector string
	Catalogue *Catalogue
	// Visible reports whether the catalogue's i-th action may be found.
	Visible func(i int) bool
}

// A Hit is the Action-th action on the Shelf-th shelf.
type Hit struct {
	Shelf, Action int
	score         float32
}

// Search ranks the visible actions against a plain request. It returns the best
// few, and how many matched. An empty query matches all, in order.
func Search(query string, shelves []Shelf, limit int) (best []Hit, total int) {
	r := newRanking(query, shelves)
	everything := strings.TrimSpace(query) == ""
	for n, s := range shelves {
		for i, tally := range r.tally(s) {
			matches := tally.score != 0 || everything
			if !matches || !s.Visible(i) {
				continue
			}
			total++
			if len(best) < limit || limit > 0 && tally.score > best[limit-1].score {
				best = insertByScore(best, Hit{Shelf: n, Action: i, score: tally.score})
				best = best[:min(len(best), limit)]
			}
		}
	}
	return best, total
}

// insertByScore inserts a hit after all those that score as much or more.
func insertByScore(hits []Hit, hit Hit) []Hit {
	at, _ := slices.BinarySearchFunc(hits, hit.score, func(h Hit, score float32) int { return cmp.Or(cmp.Compare(score, h.score), -1) })
	return slices.Insert(hits, at, hit)
}

// A ranking is one request on its way over the shelves.
type ranking struct {
	terms  []string
	rarity []float32
	wanted effect
	// These have an entry for each action of the shelf in hand.
	tallies, best []tally
}

// A tally is an action's score, and how much of its name and of its title has been matched.
type tally struct{ score, name, title float32 }

func newRanking(query string, shelves []Shelf) *ranking {
	words := queryWords(query)
	r := &ranking{terms: queryTerms(words), wanted: effectOf(words)}
	// A term is as common as its commonest form.
	for _, term := range r.terms {
		var actions, found float64
		for _, s := range shelves {
			var most float32
			for _, e := range s.Catalogue.searchIndex().matches(term) {
				most = max(most, e.mass)
			}
			actions += float64(len(s.Catalogue.Actions))
			found += float64(most)
		}
		r.rarity = append(r.rarity, rarity(found, actions))
	}
	return r
}

// rarity is how much a term tells actions apart: BM25's inverse document frequency.
func rarity(found, actions float64) float32 {
	return float32(math.Log1p((actions - found + 0.5) / (found + 0.5)))
}

// matches returns each entry that a term matches, with what that match counts for.
func (x *index) matches(term string) iter.Seq2[float32, entry] {
	return func(yield func(float32, entry) bool) {
		i, exact := slices.BinarySearch(x.terms, term)
		if exact {
			if !yield(1, x.entry(i)) {
				return
			}
			i++
		}
		for ; len(term) >= minPrefix && i < len(x.terms) && strings.HasPrefix(x.terms[i], term); i++ {
			if !yield(prefixMatch, x.entry(i)) {
				return
			}
		}
		for _, other := range wordings().synonyms[term] {
			i, found := slices.BinarySearch(x.terms, other)
			if found && !yield(synonymMatch, x.entry(i)) {
				return
			}
		}
	}
}

// tally scores a shelf's actions. The result lasts until the next call.
func (r *ranking) tally(s Shelf) []tally {
	r.tallies = append(r.tallies[:0], make([]tally, len(s.Catalogue.Actions))...)
	if len(r.terms) == 0 {
		return r.tallies
	}
	r.best = append(r.best[:0], r.tallies...)
	x := s.Catalogue.searchIndex()
	own := stems(s.Connector, nil)
	var named float32
	for i, term := range r.terms {
		if slices.Contains(own, term) {
			named += r.rarity[i] / 2
		}
		r.addTerm(x, term, r.rarity[i])
	}
	for i := range r.tallies {
		t := &r.tallies[i]
		fit := min(max(t.name, t.title), 1)
		t.score = (t.score*(1+fitBonus*fit*fit) + named) * r.effectFactor(x.effects[i])
	}
	return r.tallies
}

// addTerm gives each action its best match of a term.
func (r *ranking) addTerm(x *index, term string, rarity float32) {
	for share, e := range x.matches(term) {
		for _, p := range e.postings {
			b := &r.best[p.action]
			b.score = max(b.score, share*float32(p.weight)/wholeWeight)
			b.name = max(b.name, share*float32(p.name)/wholeShare)
			b.title = max(b.title, share*float32(p.title)/wholeShare)
		}
	}
	for i, b := range r.best {
		t := &r.tallies[i]
		t.score += rarity * b.score
		t.name += b.name
		t.title += b.title
	}
	clear(r.best)
}

// effectFactor says how well an action's effect suits the request. Only a request to remove finds removals first.
func (r *ranking) effectFactor(e effect) float32 {
	if e == r.wanted || r.wanted == unknownEffect && e != removes {
		return 1
	}
	return otherEffect
}
