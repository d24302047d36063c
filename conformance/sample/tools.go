// Package sample makes inputs for the benchmarks that look like real ones, and are the same at each run.
// It knows nothing of what is done with them.
package sample

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

const (
	verbs = "get list search create update delete close reopen archive restore assign export import merge copy move approve cancel share lock"
	nouns = "issue comment invoice customer order ticket document folder message channel event contact release branch label report payment project task user " +
		"refund shipment product review webhook schedule alert dashboard pipeline contract"
	scopes = "team draft recent external scheduled private billing regional linked starred pending shared nightly guest legacy audited bulk"
	// prose is what descriptions are made of, with the commonest words first.
	prose = "the of to a for and in is with by or this when if use return value name identifier only default page result filter field " +
		"number optional required list all each given set must may owner state date time order sort limit query text title body type " +
		"status format match include change current previous access permission workspace account member cursor range open closed"
	rareWords = 5000
)

// A Generator makes tool definitions and documents.
type Generator struct {
	random               *rand.Rand
	verbs, nouns, scopes []string
	vocabulary           []string
	frequency            *rand.Zipf
	made                 int
}

// New returns a generator with the fixed seed.
func New() *Generator {
	g := &Generator{
		random: rand.New(rand.NewPCG(1, 2)),
		verbs:  strings.Fields(verbs), nouns: strings.Fields(nouns), scopes: strings.Fields(scopes),
		vocabulary: strings.Fields(prose + " " + nouns + " " + verbs),
	}
	syllables := strings.Fields("ba con der fi gal hu jo ken lo mer nu pra qui ros ta ven wo zim")
	for range rareWords {
		g.vocabulary = append(g.vocabulary, g.pick(syllables)+g.pick(syllables)+g.pick(syllables)+g.pick(syllables))
	}
	g.frequency = rand.NewZipf(g.random, 1.2, 4, uint64(len(g.vocabulary)-1))
	return g
}

func (g *Generator) pick(words []string) string { return words[g.random.IntN(len(words))] }

func (g *Generator) word() string { return g.vocabulary[g.frequency.Uint64()] }

func (g *Generator) sentence(least, most int) string {
	words := make([]string, least+g.random.IntN(most-least+1))
	for i := range words {
		words[i] = g.word()
	}
	return strings.Join(words, " ") + "."
}

// Tools returns n more definitions. No two of the first 10,200 share a name. They are as large as those
// of GitHub's MCP server: about 1.2 KB, with five arguments and 120 characters of description.
func (g *Generator) Tools(n int) []jsontext.Value {
	definitions := make([]jsontext.Value, n)
	for i := range definitions {
		verb := g.verbs[g.made%len(g.verbs)]
		noun := g.nouns[g.made/len(g.verbs)%len(g.nouns)]
		scope := g.scopes[g.made/len(g.verbs)/len(g.nouns)%len(g.scopes)]
		g.made++
		title := fmt.Sprintf("%s a %s %s", verb, scope, noun)
		definitions[i] = rawjson.Marshal(map[string]any{
			"name":        verb + "_" + scope + "_" + noun,
			"description": title + ". " + g.sentence(4, 26),
			"annotations": map[string]any{
				"title":           title,
				"readOnlyHint":    verb == "get" || verb == "list" || verb == "search",
				"destructiveHint": verb == "delete",
			},
			"inputSchema": g.schema(noun),
		})
	}
	return definitions
}

func (g *Generator) schema(noun string) map[string]any {
	properties := map[string]any{noun + "_id": map[string]any{"type": "string", "description": g.sentence(3, 12)}}
	for range 1 + g.random.IntN(8) {
		property := map[string]any{"type": "string", "description": g.sentence(4, 28)}
		switch g.random.IntN(8) {
		case 0:
			property["enum"] = []string{g.pick(g.verbs), g.pick(g.nouns), g.pick(g.scopes)}
		case 1:
			property["type"], property["minimum"], property["maximum"] = "number", 1, 100
		case 2:
			property["type"] = "boolean"
		case 3:
			property["type"], property["items"] = "array", map[string]any{"type": "object", "properties": map[string]any{
				"name": map[string]any{"type": "string", "description": g.sentence(3, 12)},
			}}
		}
		properties[g.word()+"_"+g.word()] = property
	}
	return map[string]any{"type": "object", "properties": properties, "required": []string{noun + "_id"}}
}
