package web

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"gatehouse/internal/audit/query"
	"gatehouse/internal/callstatus"
)

func TestTheChartStacksEveryCallToScale(t *testing.T) {
	c := newChart(
		[]query.Hour{
			{ByStatus: map[callstatus.Status]int{"ok": 100, "error": 30, "unknown": 20}},
			{},
			{ByStatus: map[callstatus.Status]int{"expired": 1}},
			{},
		},
	)
	want := [][]barPart{
		{{"Succeeded", "good", 100, 66, 66}, {"Failed or unknown", "bad", 50, 33, 33}}, nil,
		{{"Other", "other", 1, 131, 1}}, nil,
	}
	var got [][]barPart
	for _, b := range c.Bars {
		got = append(got, b.Parts)
	}
	if diff := cmp.Diff(want, got); diff != "" || c.Total != 151 || c.Lines[2].Count != 200 || c.Bars[2].Middle != "62.50%" {
		t.Errorf("%+v (-want +got):\n%s", c, diff)
	}
}
