package tools

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/kljensen/snowball/english"

	"gatehouse/internal/rawjson"
	"gatehouse/policy"
)

// Ranking is BM25F: a word counts for more in a name than in a description, and
// for less in a long text than in a short one.
const (
	saturation    = 1.2
	lengthPenalty = 0.75
)

// A field is one of an action's texts.
type field int

const (
	inName field = iota
	inTitle
	inSummary
	inDetails
	inArguments
	fields
)

func (f field) weight() float32 { return [fields]float32{2, 2, 1, 0.5, 0.4}[f] }

// An index says which actions hold each term. It is flat, since there is one for every catalogue.
type index struct {
	// terms is sorted. The postings of the i-th are postings[starts[i]:starts[i+1]].
	terms    []string
	masses   []float32
	starts   []int32
	postings []posting
	// effects follows the actions.
	effects []effect
}

// A posting is a term in one action: its weight there, and how much of the name and of the title it makes up.
type posting struct {
	action      int32
	weight      uint16
	name, title uint8
}

// These stand for 1 in a posting.
const wholeWeight, wholeShare = math.MaxUint16, math.MaxUint8

// An entry is what the index has on one term. Its mass counts actions by the term's weight in them,
// so that "repo" still means something in a name though every action has it as an argument.
type entry struct {
	mass     float32
	postings []posting
}

func (x *index) entry(i int) entry {
	return entry{mass: x.masses[i], postings: x.postings[x.starts[i]:x.starts[i+1]]}
}

func (c *Catalogue) searchIndex() *index {
	x, _ := c.index.get(func() (*index, error) { return newIndex(c.Actions), nil })
	return x
}

// ExpectSearch begins to make the index, so that the first search need not wait for it.
func (c *Catalogue) ExpectSearch() { c.indexing.Do(func() { go c.searchIndex() }) }

func newIndex(actions []*Action) *index {
	byTerm := weigh(actions)
	total := 0
	for _, postings := range byTerm {
		total += len(postings)
	}
	x := &index{
		terms:    slices.Clone(slices.Sorted(maps.Keys(byTerm))),
		starts:   make([]int32, 1, len(byTerm)+1),
		postings: make([]posting, 0, total),
	}
	for _, term := range x.terms {
		var mass float32
		for _, p := range byTerm[term] {
			mass += float32(p.weight) / wholeWeight
		}
		x.masses = append(x.masses, mass)
		x.postings = append(x.postings, byTerm[term]...)
		x.starts = append(x.starts, int32(len(x.postings)))
	}
	for _, a := range actions {
		x.effects = append(x.effects, a.effect())
	}
	return x
}

// effect returns what the action does. Unless it is a read, that goes by its name, since many sources mark nothing as
// destructive.
func (a *Action) effect() effect {
	switch named := effectOf(words(a.Base)); {
	case a.Risk == policy.Read:
		return reads
	case named == unknownEffect:
		return changes
	default:
		return named
	}
}

// weigh returns how much each term counts in each action that has it.
func weigh(actions []*Action) map[string][]posting {
	stemmed := map[string]string{}
	texts := make([][fields][]string, len(actions))
	var average [fields]float32
	for i, a := range actions {
		for f, text := range searchable(a) {
			texts[i][f] = stems(text, stemmed)
			if field(f) <= inTitle {
				slices.Sort(texts[i][f])
				texts[i][f] = slices.Compact(texts[i][f])
			}
			average[f] += float32(len(texts[i][f])) / float32(len(actions))
		}
	}
	byTerm := map[string][]posting{}
	frequency := map[string]float32{}
	for i, text := range texts {
		clear(frequency)
		for f, terms := range text {
			for _, term := range terms {
				frequency[term] += field(f).weight() / (1 - lengthPenalty + lengthPenalty*float32(len(terms))/average[f])
			}
		}
		for term, n := range frequency {
			byTerm[term] = append(byTerm[term], posting{
				action: int32(i),
				weight: uint16(wholeWeight * n / (saturation + n)),
				name:   shareOf(text[inName], term),
				title:  shareOf(text[inTitle], term),
			})
		}
	}
	return byTerm
}

func shareOf(terms []string, term string) uint8 {
	if !slices.Contains(terms, term) {
		return 0
	}
	return uint8(wholeShare / len(terms))
}

var links = regexp.MustCompile(`https?://\S+`)

// searchable returns an action's texts. Without a title, the first sentence is one.
func searchable(a *Action) (text [fields]string) {
	d := rawjson.Fields(a.Definition)
	description := links.ReplaceAllString(rawjson.Cut(strings.TrimSpace(d.Text("description")), 2000), "")
	title := cmp.Or(d.Text("title"), d.Object("annotations").Text("title"))
	first, rest := firstSentence(description)
	switch {
	case title == "":
		title = first
		description = rest
	case first == strings.TrimSuffix(title, "."):
		description = rest
	}
	text[inName] = a.Base
	text[inTitle] = title
	text[inSummary], text[inDetails] = firstSentence(description)
	text[inArguments] = strings.Join(argumentWords(d.Get("inputSchema"), 2), " ")
	return text
}

func firstSentence(text string) (first, rest string) {
	first, rest, _ = strings.Cut(strings.Replace(text, ". ", "\n", 1), "\n")
	return strings.TrimSuffix(first, "."), strings.TrimSpace(rest)
}

// argumentWords returns the names, choices and descriptions of a schema's properties.
func argumentWords(schema jsontext.Value, depth int) (words []string) {
	for _, p := range rawjson.Fields(schema).Object("properties") {
		property := rawjson.Fields(p.Value)
		words = append(words, p.Name, rawjson.Cut(string(property.Get("enum")), 200), rawjson.Cut(property.Text("description"), 120))
		if depth > 1 {
			words = append(words, argumentWords(p.Value, depth-1)...)
		}
	}
	return words
}

// stems splits text at punctuation and within camelCase, and stems each word that
// carries meaning. The cache may be nil.
func stems(text string, cache map[string]string) (terms []string) {
	for _, word := range words(text) {
		stem, ok := cache[word]
		if !ok {
			lower := strings.ToLower(word)
			if !fillerWords[lower] {
				stem = strings.Clone(english.Stem(lower, true)) // Without a copy, a word would keep its whole text in memory.
			}
			if cache != nil {
				cache[word] = stem
			}
		}
		if stem != "" {
			terms = append(terms, stem)
		}
	}
	return terms
}

// words splits text at punctuation and within camelCase.
func words(text string) (words []string) {
	start := 0
	last := ' '
	for i, r := range text + " " {
		inWord := unicode.IsLetter(r) || unicode.IsDigit(r)
		wasInWord := unicode.IsLetter(last) || unicode.IsDigit(last)
		if inWord != wasInWord || unicode.IsUpper(r) && unicode.IsLower(last) {
			if wasInWord {
				words = append(words, text[start:i])
			}
			start = i
		}
		last = r
	}
	return words
}

// fillerWords say nothing about which action is meant.
var fillerWords = wordSet(`a an the of to in on for and or is are be it this that with as at i please from by my
	what which why how do did does am can want`)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for _, word := range strings.Fields(words) {
		set[word] = true
	}
	return set
}
