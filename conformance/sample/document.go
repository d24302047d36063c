package sample

import (
	"fmt"
	"strings"

	"gatehouse/internal/rawjson"
)

// RecordsSchema is the JSON Schema of what Records returns.
const RecordsSchema = `{"type":"object","required":["items"],"properties":{"items":{"type":"array","items":{"type":"object","required":["id","title"],"properties":{` +
	`"id":{"type":"integer","minimum":1},"title":{"type":"string","maxLength":500},"state":{"enum":["open","closed"]},"amount":{"type":"number"},"body":{"type":"string"},` +
	`"author":{"type":"object","properties":{"name":{"type":"string"},"email":{"type":"string"},"admin":{"type":"boolean"}}},` +
	`"labels":{"type":"array","items":{"type":"object","properties":{"name":{"type":"string"}}}}}}}}}`

// Records returns compact JSON of about size bytes, shaped like a page of tickets. It has nested
// objects, numbers, escapes, several scripts, links and addresses at example.com.
func (g *Generator) Records(size int) string {
	names := []string{"Zoë Müller", "山田 太郎", "Ольга Иванова", "José Núñez", "Sam O'Neil", "ليلى حداد"}
	asides := []string{"\n\n> \"%s\"\n", "\n```\n\tC:\\logs\\%s\n```\n", " — 確認してください 🙂 %s", " <b>%s</b> & 50%% more"}
	var text strings.Builder
	text.WriteString(`{"items":[`)
	const meanRecord = 480
	for n := 0; n == 0 || text.Len()+meanRecord/2 < size; n++ {
		if n > 0 {
			text.WriteByte(',')
		}
		fmt.Fprintf(
			&text,
			`{"id":%d,"title":%s,"state":%q,"amount":%d.%02d,"closed_at":null,"url":"https://desk.example.com/t/%d?q=%s%%20%s",`+
				`"author":{"name":%q,"email":"%s@example.com","admin":%t},"labels":[{"name":%q,"colour":"caf\u00e9"},{"name":%q,"weight":%de-3}],"body":%s}`,
			1+g.random.IntN(
				1e9,
			),
			rawjson.String(g.sentence(3, 8)),
			g.pick([]string{"open", "closed"}),
			g.random.IntN(5000),
			g.random.IntN(100),
			n,
			g.word(),
			g.word(),
			g.pick(names),
			g.word(),
			g.random.IntN(9) == 0,
			g.pick(g.scopes),
			g.pick(g.nouns),
			g.random.IntN(999),
			rawjson.String(g.sentence(5, 25)+fmt.Sprintf(g.pick(asides), g.sentence(2, 8))),
		)
	}
	return text.String() + "]}"
}
