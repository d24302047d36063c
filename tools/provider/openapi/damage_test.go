package openapi_test

import (
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/policy/manifest"
	"gatehouse/tools/spec"
)

// damaged yields v with each value inside it replaced, in turn, by one that does not belong there.
func damaged(v jsontext.Value, wrong []string, turn *int) iter.Seq[jsontext.Value] {
	return func(yield func(jsontext.Value) bool) {
		*turn++
		yield(jsontext.Value(wrong[*turn%len(wrong)]))
		o := rawjson.Fields(v)
		list := rawjson.Elements(v)
		for _, m := range o {
			for inner := range damaged(m.Value, wrong, turn) {
				yield(o.With(m.Name, inner).JSON())
			}
		}
		for i := range list {
			for inner := range damaged(list[i], wrong, turn) {
				yield(rawjson.Array(slices.Replace(slices.Clone(list), i, i+1, inner)...))
			}
		}
	}
}

func TestNoDamageToAnOperationTakesTheOthers(t *testing.T) {
	wrong := []string{`null`, `-1.5`, `""`, `"{"`, `true`, `[]`, `[[null]]`, `{}`, `{"$ref":"#"}`, `{"$ref":"#/x"}`, `{"$ref":7}`}
	dir := t.TempDir()
	turn := 0
	for _, file := range []string{"shapes.yaml", "swagger.yaml"} {
		text, err := os.ReadFile("../../../conformance/openapi/testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		whole, err := spec.JSON(file, text)
		if err != nil {
			t.Fatal(err)
		}
		root := rawjson.Fields(whole)
		for _, path := range root.Object("paths") {
			for item := range damaged(path.Value, wrong, &turn) {
				paths := rawjson.Object{{Name: path.Name, Value: item}, {Name: "/sound", Value: jsontext.Value(`{"get":{}}`)}}
				if err := os.WriteFile(filepath.Join(dir, "spec.json"), root.With("paths", paths.JSON()).JSON(), 0o600); err != nil {
					t.Fatal(err)
				}
				c := load(t, dir, manifest.Connector{Spec: "spec.json"})
				if c.Action("get_sound") == nil || len(c.Skipped) > 0 && strings.Contains(c.Skipped[0].Reason, "schema is not valid") {
					t.Errorf("with %s: %v", item, c.Skipped)
				}
			}
		}
	}
}
