package graphql

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/testenv"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/toolstest"
)

func importFile(t *testing.T, name, content string) (*tools.Catalogue, error) {
	t.Helper()
	target := &tools.Target{Life: t.Context(), Dir: t.TempDir(), MaxSpec: 16 << 20, Connector: &manifest.Connector{Spec: name}}
	if err := os.WriteFile(filepath.Join(target.Dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	listing, err := New(zerolog.Nop()).Discover(t.Context(), target)
	if err != nil {
		return nil, err
	}
	return tools.NewCatalogue(listing), nil
}

func mustImport(t *testing.T, content string) *tools.Catalogue {
	t.Helper()
	c, err := importFile(t, "schema", content)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// prepare takes a call as far as the broker and the provider do before sending it.
func prepare(t *testing.T, c *tools.Catalogue, name, args string) (request, error) {
	t.Helper()
	checks, err := c.Action(name).Checks()
	decoded, undecoded := rawjson.Parse([]byte(args), 128)
	if err != nil || undecoded != nil {
		t.Fatal(err, undecoded)
	}
	if err := checks.Validate(decoded); err != nil {
		return request{}, err
	}
	return newRequest(&tools.Invocation{Action: c.Action(name), Catalogue: c, Args: jsontext.Value(args)})
}

func TestGitHubsSchemaImports(t *testing.T) {
	for file, fields := range map[string]int{"schema.graphql": 278, "schema.json": 272} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			content, err := os.ReadFile(filepath.Join(testenv.Root(), "conformance/node/node_modules/@octokit/graphql-schema", file))
			if err != nil {
				testenv.Missing(t, "the npm packages")
			}
			c := mustImport(t, string(content))
			if len(c.Actions) != fields-1 || len(c.Skipped) != 1 || c.Skipped[0].Name != "query.relay" {
				t.Fatalf("%d actions, skipped %v", len(c.Actions), c.Skipped)
			}
			s, err := schemaOf(c)
			if err != nil {
				t.Fatal(err)
			}
			size := 0
			for _, a := range c.Actions {
				toolstest.ClientRules(t, tools.ToolName("github", a.Name), a.Portable().Get("inputSchema"))
				var args rawjson.Object
				for _, p := range rawjson.Fields(a.Detail).Object("types") {
					args = args.With(p.Name, jsontext.Value("null"))
				}
				r, err := newRequest(&tools.Invocation{Action: a, Catalogue: c, Args: args.JSON()})
				if err != nil {
					t.Fatal(err)
				}
				if _, problems := gqlparser.LoadQueryWithRules(s, r.query, nil); problems != nil {
					t.Errorf("%s: %v", r.query, problems)
				}
				size += len(a.Definition) + len(a.Detail)
			}
			t.Logf("%d actions of %d bytes in all, and a schema of %d", len(c.Actions), size, len(c.Shared))
			testenv.Contains(t, string(c.Action("mutation_createIssue").Detail), "issue { id number title")
			testenv.Contains(t, string(c.Action("query_search").Detail), "... on PullRequest { id number title", "hasNextPage")
			if strings.Contains(string(c.Action("query_repository").Detail), "tempCloneToken") {
				t.Error("a read selects a token unasked")
			}
		})
	}
}

const library = `
scalar Big
enum Kind { PAPER AUDIO }
interface Node { id: ID! }
type Author implements Node { id: ID!, name: String!, state: Int, sessionToken: String, books: [Book!]! }
type Book implements Node { id: ID!, title: String, state: Kind, old: Int @deprecated, page(n: Int!): String, author: Author }
union Hit = Author | Book
type Edge { cursor: String, node: Book }
type PageInfo { hasNextPage: Boolean! }
type Books { edges: [Edge], nodes: [Book], pageInfo: PageInfo!, totalCount: Int }
type Problem { message: String! }
type Added { clientMutationId: String, token: String, book: Book, errors: [Problem!], query: Query }
type Tools { wipe: Boolean, move(to: ID!): Boolean }
type Locked { page(n: Int!): String }
input Where { kind: Kind = PAPER, tags: [String!] = "new", size: Big = 9007199254740993, not: Where, all: [Where!] }
input By @oneOf { id: ID, title: String }
type Query implements Node {
  id: ID!, node: Node, author: Author, hits: [Hit], locked: Locked, book(by: By!): Book
  books(where: Where, first: Int! = 10, grid: [[Float!]]): Books
}
type Mutation { add(title: String!): Added, tools: Tools }
`

func TestDefaultSelections(t *testing.T) {
	c := mustImport(t, library)
	s := gqlparser.MustLoadSchema(&ast.Source{Input: library})
	for _, test := range [][3]string{
		{"query_id", `{}`, `query { id }`},
		{"query_author", `{}`, `query { author { id name state } }`},
		{"query_locked", `{}`, `query { locked { __typename } }`},
		{"query_books", `{"first":1}`,
			`query($first: Int!) { books(first: $first) { totalCount nodes { id title state author { id name } } pageInfo { ` +
				`hasNextPage } } }`},
		{"query_hits", `{}`,
			`query { hits { __typename ... on Author { id name state } ... on Book { id title state_Book: state author { id name } } } }`},
		{"query_node", `{}`,
			`query { node { __typename id ... on Author { name state } ... on Book { title state_Book: state author { id name } } } }`},
		{"mutation_add", `{"title":""}`,
			`mutation($title: String!) { add(title: $title) { token clientMutationId errors { message } book { id title state ` +
				`author { id name } } } }`},
	} {
		r, err := prepare(t, c, test[0], test[1])
		if _, problems := gqlparser.LoadQueryWithRules(s, r.query, nil); err != nil || problems != nil || r.query != test[2] {
			t.Errorf("%s gave %s, %v, %v", test[0], r.query, err, problems)
		}
	}
}

func TestArguments(t *testing.T) {
	c := mustImport(t, library)
	for args, want := range map[string]string{
		`{"where":null,"grid":[[1.50,2],null]}`:                             "",
		`{"where":{"size":1e400,"not":{"all":[{"kind":null}],"not":null}}}`: "",
		`{"other":1}`:                              "other",
		`{"first":null}`:                           "first",
		`{"first":1.5}`:                            "first",
		`{"grid":[[null]]}`:                        "grid.0.0",
		`{"where":{"not":{"all":[null]}}}`:         "where.not.all.0",
		`{"where":{"not":{"not":{"other":true}}}}`: "other",
		`{"where":{"kind":"paper"}}`:               "PAPER",
	} {
		r, err := prepare(t, c, "query_books", args)
		if want == "" && (err != nil || string(r.variables.JSON()) != args) || want != "" && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %s, %v", args, r.variables.JSON(), err)
		}
	}
	testenv.Contains(t, string(c.Action("query_books").Definition), `"default":"PAPER"`, `"default":["new"]`, `"default":9007199254740993`)
	if _, err := prepare(t, c, "query_book", `{"by":{"id":1,"title":"x"}}`); err == nil {
		t.Error("a oneOf input took two fields")
	}
	for _, args := range []string{`{}`, `{"__select":" "}`} {
		if _, err := prepare(t, c, "mutation_tools", args); !strings.Contains(fmt.Sprint(err), "__select") {
			t.Errorf("a group of mutations ran with %s: %v", args, err)
		}
	}
}

func TestSelect(t *testing.T) {
	c := mustImport(t, library)
	selecting := func(action, text string) (request, error) {
		return prepare(t, c, action, `{"__select":`+string(rawjson.String(text))+`}`)
	}
	r, err := selecting("query_node", "id # } mutation {\n ... on Book { p: page(n: 3) @skip(if: false) }")
	if got := strings.Join(strings.Fields(r.query), " "); err != nil ||
		got != "query { node { id ... on Book { p: page(n: 3) @skip(if: false) } } }" {
		t.Errorf("got %s, %v", got, err)
	}
	for text, want := range map[string]string{
		"id } author { id":                          "write the fields",
		"id } mutation { tools { wipe }":            "second operation",
		"{ id } query Other { id }":                 "second operation",
		"{ ...F } fragment F on Node { id }":        "named fragment",
		"...F":                                      "Unknown fragment",
		"... on Query { author { id } }":            "call its own action",
		"... on Query { __schema { description } }": "call its own action",
		"__fields":                                  "Node has id: ID!, and takes `... on T { }` where T is one of Author, Book",
		"... on Book { author }":                    "Author has id: ID!, name: String!",
		"... on Book { page }":                      `"n"`,
		"... on Book { page(n: $n) }":               "$n",
		"... on Book { title { id } }":              "must not have a selection",
		"... on Nothing { id }":                     "Nothing",
		"id @defer":                                 "defer",
		"{}":                                        "write the fields",
		strings.Repeat("id ", maxTokens):            "limit",
		strings.Repeat("a", maxSelect+1):            "select less",
	} {
		if r, err := selecting("query_node", text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.50q gave %q, %v", text, r.query, err)
		}
	}
}

func TestFiltersThatReachEveryTableAreBounded(t *testing.T) {
	const tables = 300
	sdl := "type Query { rows(where: T0): Int }\nenum Huge {"
	for i := range 5000 {
		sdl += fmt.Sprintf(" VALUE_%d", i)
	}
	sdl += " }\n"
	for i := range tables {
		sdl += fmt.Sprintf("input T%d { id: ID, huge: Huge, name: String, note: String, size: Int, a: Int, b: Int, c: Int, d: "+
			"Int, e: Int, next: T%d }\n", i, (i+1)%tables)
	}
	c := mustImport(t, sdl)
	if size := len(c.Actions[0].Definition); size > maxTypeBytes+2000 {
		t.Errorf("the definition has %d bytes", size)
	}
	for inner, want := range map[string]string{`{"huge":"VALUE_7"}`: "<nil>", `{"other":1}`: "T100 has id: ID",
		`{"huge":"NONE"}`: "Huge has VALUE_0"} {
		_, err := prepare(t, c, "query_rows", `{"where":`+strings.Repeat(`{"next":`, 100)+inner+strings.Repeat("}", 101))
		testenv.Contains(t, fmt.Sprint(err), want)
	}
}

const (
	cleanSDL = "\"\"\"\nThe root.\n\"\"\"\ntype Query {\n  \"\"\"\n  Greets, café style.\n  Twice.\n  \"\"\"\n  hello(to: " +
		"String = \"you\"): String\n}\n"
	cleanJSON = `{"__schema": {"queryType": {"name": "Query"}, "types": [{"kind": "SCALAR", "name": "String"},
{"kind": "OBJECT", "name": "Query", "fields": [{"name": "hello", "description": "Greets, café style.\nTwice.", "type": {"kind": "SCALAR", "name": "String"},
"args": [{"name": "to", "defaultValue": "\"you\"", "type": {"kind": "SCALAR", "name": "String"}}]}]}]}}`
)

func asUTF16(text string) string {
	out, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text)))
	return string(out)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := mustImport(t, cleanSDL).ToolsDigest
	for name, content := range map[string]string{
		"introspection":        cleanJSON,
		"a whole response":     `{"data": ` + cleanJSON + `, "extensions": {}}`,
		"SDL from Notepad":     "\ufeff" + strings.ReplaceAll(cleanSDL, "\n", "\r\n"),
		"JSON from Notepad":    "\ufeff" + strings.ReplaceAll(cleanJSON, "\n", "\r\n"),
		"SDL from PowerShell":  asUTF16(cleanSDL),
		"JSON from PowerShell": asUTF16(cleanJSON),
		"only an extension":    strings.Replace(cleanSDL, "\"\"\"\nThe root.\n\"\"\"\ntype", "extend type", 1),
		"another root": "schema { query: Root }\n" + strings.Replace(cleanSDL, "Query", "Root", 1) +
			"type Mutation { plain: Int }",
		"undeclared directives": `extend schema @link(url: "x") ` + strings.Replace(cleanSDL, "Query", `Query @key(fields: "id")`, 1),
		"files joined":          cleanSDL + "scalar String\n" + cleanSDL,
	} {
		if c, err := importFile(t, "schema", content); err != nil || c.ToolsDigest != want {
			t.Errorf("%s reads differently: %v", name, err)
		} else if _, err := schemaOf(c); err != nil {
			t.Errorf("%s is stored badly: %v", name, err)
		}
	}
}

func TestBrokenFiles(t *testing.T) {
	for content, want := range map[string]string{
		"type Query {\n  a: Int\n  b Int\n}":          "api.txt:3:5: Expected :",
		"type Query {\n  a: AWSDate\n}":               "api.txt:2: Query.a names the type AWSDate, which is not defined",
		"type Query {\n  a(b: Query): Int\n}":         "api.txt:2: Query.a names the type Query, which is not an input type",
		"type Query { a: Int }\nenum Query { A }":     "api.txt:2: Query is defined both",
		"schema {\n query: Root }":                    "api.txt:2: the query type Root",
		"type Book { a: Int }":                        "no Query or Mutation type",
		" ":                                           "api.txt is empty",
		"<html>":                                      "web page",
		"{\n\"data\": {\n,":                           "api.txt:3",
		`{"openapi": "3.1.0"}`:                        "no __schema",
		`{"errors": [{"message": "not allowed"}]}`:    "not allowed",
		`{"__schema": {"types": [{"fields": 3}]}}`:    "/__schema/types/0/fields",
		"type Query { a: " + strings.Repeat("[", 1e6): "nesting",
		strings.Repeat(" ", 17<<20):                   "--max-spec",
		strings.Replace(cleanJSON, `"hello"`, `"a } mutation { b"`, 1):                        "is not a GraphQL name",
		strings.Replace(cleanJSON, `"type": {"kind": "SCALAR"`, `"type": {"kind": "LIST"`, 1): "Query.hello is missing or cut short",
	} {
		if _, err := importFile(t, "api.txt", content); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60q gave %v, want %s", content, err, want)
		}
	}
}
