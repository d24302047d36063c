package web

import (
	"fmt"
	"slices"
	"time"

	"gatehouse/internal/audit/query"
	"gatehouse/internal/callstatus"
)

const (
	chartHours = 24
	// plotHeight is in pixels. Widths are percentages, so that the text keeps its size on a phone.
	plotHeight = 132
)

// A chart is calls by outcome, stacked in a bar for each hour.
type chart struct {
	Total  int
	Series []series
	Bars   []bar
	Lines  []gridLine
}

type series struct {
	Label, Tone string
	Total       int
	statuses    []callstatus.Status
}

type bar struct {
	X, Width, Middle string
	Start            time.Time
	Labelled         bool
	Parts            []barPart
}

type barPart struct {
	Label, Tone string
	Count       int
	Y, Height   float64
}

type gridLine struct{ Count, Y int }

func newChart(hours []query.Hour) chart {
	c := chart{Series: []series{
		{Label: "Succeeded", Tone: "good", statuses: []callstatus.Status{callstatus.OK}},
		{Label: "Waiting", Tone: "warn", statuses: []callstatus.Status{callstatus.PendingApproval}},
		{Label: "Refused", Tone: "neutral", statuses: []callstatus.Status{callstatus.Denied}},
		{Label: "Failed or unknown", Tone: "bad", statuses: []callstatus.Status{callstatus.Error, callstatus.Unknown}},
		{Label: "Other", Tone: "other"},
	}}
	counts := make([][]int, len(hours))
	busiest := 0
	for i, h := range hours {
		counts[i] = make([]int, len(c.Series))
		sum := 0
		for status, n := range h.ByStatus {
			s := slices.IndexFunc(c.Series, func(s series) bool { return s.statuses == nil || slices.Contains(s.statuses, status) })
			counts[i][s] += n
			c.Series[s].Total += n
			sum += n
		}
		c.Total += sum
		busiest = max(busiest, sum)
	}
	top := axisTop(busiest)
	c.Lines = []gridLine{{0, plotHeight}, {top / 2, plotHeight / 2}, {top, 0}}
	slots := func(n float64) string { return fmt.Sprintf("%.2f%%", n*100/float64(len(hours))) }
	for i, h := range hours {
		b := bar{
			X:        slots(float64(i) + .15),
			Width:    slots(.7),
			Middle:   slots(float64(i) + .5),
			Start:    h.Start,
			Labelled: (len(hours)-i)%6 == 2,
		}
		y := float64(plotHeight)
		for s, n := range counts[i] {
			if n > 0 {
				height := max(float64(n*plotHeight)/float64(top), 1) // one failure among thousands still shows
				y -= height
				b.Parts = append(b.Parts, barPart{c.Series[s].Label, c.Series[s].Tone, n, y, height})
			}
		}
		c.Bars = append(c.Bars, b)
	}
	return c
}

// axisTop is the least round, even number that is not below n.
func axisTop(n int) int {
	for scale := 1; ; scale *= 10 {
		for _, step := range []int{2, 4, 6, 8, 10} {
			if step*scale >= n {
				return step * scale
			}
		}
	}
}
