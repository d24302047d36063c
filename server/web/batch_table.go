package web

import (
	"bytes"
	"html/template"
	"math"
	"slices"
	"strings"

	"gatehouse/broker/inbox"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
)

// This file lays a batch's requests out as tables. What all the requests for an action
// share is shown once, and whatever differs is a column. Nothing is cut or folded.

const (
	// maxColumns is how many arguments can stand side by side. Where more differ, each row lists its own.
	maxColumns = 5
	// maxLaidOut is the size of the largest list or object that is laid out. A larger one is shown as JSON, which is shorter.
	maxLaidOut = 400
)

// A batchGroup holds the requests for one action.
type batchGroup struct {
	Action, Target string
	Risk           policy.Risk
	Shared         []shownArgument
	// SharedReason is the model's reason, if it gave the same one for all.
	SharedReason string
	// Columns names the arguments that differ. It is empty where Listed is set.
	Columns []string
	// Listed says that too many arguments differ for each to have a column.
	Listed bool
	Rows   []*batchRow
	// TooLarge holds the requests that cannot be shown whole, and so have no checkbox.
	TooLarge []*batchRow
}

type shownArgument struct {
	Name string
	// Value is "" where the request does not have the argument.
	Value template.HTML
}

type batchRow struct {
	*inbox.Approval
	// Number is the request's place in the order in which the batch runs.
	Number int
	Ticked bool
	// Cells has the arguments that differ from row to row.
	Cells []shownArgument
	// OwnReason is the model's reason, unless that is the group's.
	OwnReason   string
	IsDuplicate bool

	args rawjson.Object
}

// layOut groups the requests, which are oldest first, by their action.
func (view *batchView) layOut(requests []*inbox.Approval, lookalikes inbox.Lookalikes) {
	view.First = requests[0]
	view.OneAccount = !slices.ContainsFunc(requests, func(a *inbox.Approval) bool {
		return a.Project != view.First.Project || a.Account != view.First.Account
	})
	type groupKey struct {
		action, target string
		risk           policy.Risk
	}
	groups := map[groupKey]*batchGroup{}
	for i, a := range requests {
		key := groupKey{a.Action, a.Target, a.Risk}
		if groups[key] == nil {
			groups[key] = &batchGroup{Action: a.Action, Target: a.Target, Risk: a.Risk}
			view.Groups = append(view.Groups, groups[key])
		}
		group := groups[key]
		row := &batchRow{Approval: a, Number: i + 1, IsDuplicate: len(lookalikes.Of(a.Request)) > 0}
		if a.Args == nil {
			group.TooLarge = append(group.TooLarge, row)
			continue
		}
		row.args = rawjson.Fields(a.Args)
		row.Ticked = a.Risk != policy.Destructive && !a.Unticked && a.Cause == nil
		group.Rows = append(group.Rows, row)
		view.Tickable++
	}
	for _, group := range view.Groups {
		if len(group.Rows) > 0 {
			group.splitArguments()
			group.splitReasons()
		}
	}
}

// keepTicks ticks the rows as a form that failed had them.
func (view *batchView) keepTicks(ticked []string) {
	for _, group := range view.Groups {
		for _, row := range group.Rows {
			row.Ticked = slices.Contains(ticked, row.ID)
		}
	}
}

// splitArguments puts each argument either among those that all rows share, or into the rows.
func (g *batchGroup) splitArguments() {
	type usage struct {
		first []byte
		// same counts the rows that have the first one's value.
		same int
	}
	usages := map[string]*usage{}
	var names []string
	for _, row := range g.Rows {
		for _, arg := range row.args {
			if usages[arg.Name] == nil {
				usages[arg.Name] = &usage{first: arg.Value}
				names = append(names, arg.Name)
			}
			if bytes.Equal(usages[arg.Name].first, arg.Value) {
				usages[arg.Name].same++
			}
		}
	}
	isShared := func(name string) bool { return usages[name].same == len(g.Rows) }
	for _, name := range names {
		if isShared(name) {
			g.Shared = append(g.Shared, shownArgument{name, wholeValue(usages[name].first)})
		} else {
			g.Columns = append(g.Columns, name)
		}
	}
	if len(g.Columns) > maxColumns {
		g.Listed = true
		g.Columns = nil
	}
	for _, row := range g.Rows {
		for _, name := range g.Columns {
			row.Cells = append(row.Cells, shownArgument{name, wholeValue(row.args.Get(name))})
		}
		for _, arg := range row.args {
			if g.Listed && !isShared(arg.Name) {
				row.Cells = append(row.Cells, shownArgument{arg.Name, wholeValue(arg.Value)})
			}
		}
	}
}

func (g *batchGroup) splitReasons() {
	reason := g.Rows[0].Reason
	if !slices.ContainsFunc(g.Rows, func(row *batchRow) bool { return row.Reason != reason }) {
		g.SharedReason = reason
		return
	}
	for _, row := range g.Rows {
		row.OwnReason = row.Reason
	}
}

// wholeValue returns all of a JSON value as HTML, or "" if there is no value.
func wholeValue(value []byte) template.HTML {
	var b strings.Builder
	w := newHTMLWriter(&b, math.MaxInt)
	node := rawjson.Checked(value)
	switch {
	case len(value) == 0:
	case node.Kind() == '"':
		w.quoted(node.Text())
	case len(value) > maxLaidOut:
		w.marked(string(value), false)
	default:
		_ = w.value(newDecoder(value)) // The arguments were checked before they were held.
	}
	return template.HTML(b.String()) //nolint:gosec // All text goes through the writer's escaping.
}
