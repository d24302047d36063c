package tools

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"gatehouse/internal/rawjson"
)

//go:embed wordings.txt
var wordingsText string

// A thesaurus is wordings.txt, parsed.
type thesaurus struct {
	// synonyms has the other stems that a stem finds, and phrases the words that a phrase is read as.
	synonyms, phrases map[string][]string
}

var wordings = sync.OnceValue(func() thesaurus {
	t := thesaurus{synonyms: map[string][]string{}, phrases: map[string][]string{}}
	for line := range strings.Lines(wordingsText) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		if phrases, reading, found := strings.Cut(line, " = "); found {
			for phrase := range strings.SplitSeq(phrases, ", ") {
				t.phrases[phrase] = strings.Fields(reading)
			}
			continue
		}
		from, to, oneWay := strings.Cut(line, " > ")
		if !oneWay {
			to = from
		}
		for _, stem := range stems(from, nil) {
			for _, other := range stems(to, nil) {
				if other != stem && !slices.Contains(t.synonyms[stem], other) {
					t.synonyms[stem] = append(t.synonyms[stem], other)
				}
			}
		}
	}
	return t
})

const (
	maxQueryWords = 32
	longestPhrase = 3
)

// queryWords returns a request's words in lower case, with its phrases spelled as APIs would.
func queryWords(query string) (out []string) {
	all := words(rawjson.Cut(query, 1000))
	for i, word := range all {
		all[i] = strings.ToLower(word)
	}
	for len(all) > 0 {
		reading := all[:1]
		n := 1
		for length := 1; length <= min(longestPhrase, len(all)); length++ {
			known := wordings().phrases[strings.Join(all[:length], " ")]
			if known != nil {
				reading = known
				n = length
			}
		}
		out = append(out, reading...)
		all = all[n:]
	}
	return out
}

func queryTerms(words []string) []string {
	terms := stems(strings.Join(words, " "), nil)
	terms = terms[:min(len(terms), maxQueryWords)]
	slices.Sort(terms)
	return slices.Compact(terms)
}

// An effect is what a request wants done, or what an action does.
type effect uint8

const (
	unknownEffect effect = iota
	reads
	changes
	removes
)

// These words tell an effect.
var (
	readingWords = wordSet(`get list read fetch retrieve show view see display browse search find lookup download count
		what which who whose when where`)
	changingWords = wordSet(`create add make send post put set update edit change modify rename move upload invite assign
		give grant publish register restore recover start enable approve`)
	removingWords = wordSet(`delete remove erase destroy drop discard purge clear revoke kick`)
)

// effectOf returns the effect of the first word that tells one.
func effectOf(words []string) effect {
	for _, word := range words {
		word = strings.ToLower(word)
		switch {
		case readingWords[word]:
			return reads
		case changingWords[word]:
			return changes
		case removingWords[word]:
			return removes
		}
	}
	return unknownEffect
}
