package web

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/inbox"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/store"
	"gatehouse/internal/visible"
)

// This file has the fields with which an approver edits a call's arguments, or fixes some of them for a pass.
// No field is named after its argument, since the model chooses those names.

const (
	// maxEditable is the size of the largest arguments that can be edited. The form carries them twice over.
	maxEditable = 64 << 10
	// maxFixable is how many of a call's first arguments can be fixed for a pass.
	maxFixable = 40
)

// An editForm holds the fields for editing one call.
type editForm struct {
	JSON   string
	Fields []plainField
	// Open is set where the form comes back with what the person has typed.
	Open bool

	args rawjson.Node
}

// A plainField is the field for one top-level text or number.
type plainField struct {
	// Field is its name in the form.
	Field, Argument string
	// Value is what the field holds. It has any character that could deceive spelled out, as on the page.
	Value               string
	IsNumber, Multiline bool

	original string
}

// newEditForm returns the fields as they are before anyone has touched them, or nil if the arguments are too large to edit.
func newEditForm(args jsontext.Value) *editForm {
	if args == nil || len(args) > maxEditable {
		return nil
	}
	form := &editForm{JSON: editableJSON(args), args: rawjson.Checked(args)}
	for name, value := range form.args.Members() {
		if value.Kind() != '"' && value.Kind() != '0' {
			continue
		}
		form.Fields = append(form.Fields, plainField{
			Field:     "arg." + strconv.Itoa(len(form.Fields)),
			Argument:  name,
			Value:     spelledOut(value.Text()),
			original:  value.Text(),
			IsNumber:  value.Kind() == '0',
			Multiline: strings.ContainsAny(value.Text(), "\r\n") || len(value.Text()) > 80,
		})
	}
	return form
}

// spelledOut returns a text as the page shows it, without markup.
func spelledOut(text string) string {
	var b strings.Builder
	for piece, kind := range visible.Layout(text, visible.Lines) {
		b.WriteString(piece)
		if kind == visible.LineEnd {
			b.WriteString("\n")
		}
	}
	return b.String()
}

// editableJSON indents arguments, unless they nest so deeply that this would make them much longer. It spells hidden characters out.
func editableJSON(args jsontext.Value) string {
	indented := args.Clone()
	if indented.Indent(jsontext.WithIndent("  ")) != nil || len(indented) > 2*len(args)+(4<<10) {
		indented = args.Clone()
		_ = indented.Compact() // The arguments were checked before they were held.
	}
	lines := strings.Split(string(indented), "\n")
	for i, line := range lines {
		lines[i] = visible.Text(line)
	}
	return strings.Join(lines, "\n")
}

// asTyped undoes what a browser does to a field's text, even to one that nobody has touched. It makes every
// line end CRLF, and has a replacement character for NUL.
func asTyped(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	text = strings.ReplaceAll(text, "\r", "\n")
	return strings.ReplaceAll(text, "\x00", "\ufffd")
}

// changed returns what the form has in a field, and whether that differs from what the field was given.
func (v *visit) changed(field, given string) (string, bool) {
	typed := asTyped(v.field(field))
	return typed, v.r.PostForm.Has(field) && typed != asTyped(given)
}

// apply returns the arguments as the posted form has them, or nil if it changes nothing.
func (form *editForm) apply(v *visit) (jsontext.Value, error) {
	newValues := map[string]jsontext.Value{}
	for _, field := range form.Fields {
		typed, changed := v.changed(field.Field, field.Value)
		if !changed || typed == asTyped(field.original) {
			continue
		}
		value, err := field.parse(typed)
		if err != nil {
			return nil, err
		}
		if !sameJSON(value, form.args.Get(field.Argument).Raw()) {
			newValues[field.Argument] = value
		}
	}
	typedJSON, jsonChanged := v.changed("arguments", form.JSON)
	jsonChanged = jsonChanged && !sameJSON(jsontext.Value(typedJSON), form.args.Raw())
	switch {
	case jsonChanged && len(newValues) > 0:
		return nil, &problem{http.StatusBadRequest, "both the JSON and a plain field were changed, so nothing was done: " +
			"undo one of the two, or reload the page to start again"}
	case jsonChanged:
		return compactObject(typedJSON)
	case len(newValues) == 0:
		return nil, nil
	}
	var edited rawjson.Object
	for name, value := range form.args.Members() {
		member := rawjson.Member{Name: name, Value: value.Raw()}
		if newValue, changed := newValues[name]; changed {
			member.Value = newValue
		}
		edited = append(edited, member)
	}
	return edited.JSON(), nil
}

// parse returns the JSON value for what was typed into the field.
func (field plainField) parse(typed string) (jsontext.Value, error) {
	if !field.IsNumber {
		typed, err := field.restoreHidden(typed)
		if err != nil {
			return nil, err
		}
		crlfs := strings.Count(field.original, "\r\n")
		hadOnlyCRLF := crlfs > 0 && crlfs == strings.Count(field.original, "\n")
		if hadOnlyCRLF {
			typed = strings.ReplaceAll(typed, "\n", "\r\n")
		}
		return rawjson.String(typed), nil
	}
	number := jsontext.Value(strings.TrimSpace(typed))
	if number.Kind() != '0' || !number.IsValid() {
		return nil, &problem{http.StatusBadRequest, "nothing was done, because the argument " + rawjson.Cut(field.Argument, 80) +
			" must be a number: write it like 1250 or 12.5, with no other signs"}
	}
	return number, nil
}

// restoreHidden turns the codes that spelledOut put into the field back into their characters, where the person has left them.
func (field plainField) restoreHidden(typed string) (string, error) {
	seen := map[string]bool{}
	var pairs []string
	for code, kind := range visible.Layout(field.original, visible.Lines) {
		if kind != visible.Escape || seen[code] {
			continue
		}
		seen[code] = true
		if strings.Contains(field.original, code) && strings.Contains(typed, code) {
			return "", &problem{
				http.StatusBadRequest,
				"nothing was done, because the argument " + cloneStart(field.Argument) + " has " + code +
					" both as a hidden character and as plain text: make the change in the JSON, which tells them apart",
			}
		}
		pairs = append(pairs, code, rawjson.Text(jsontext.Value(`"`+code+`"`)))
	}
	return strings.NewReplacer(pairs...).Replace(typed), nil
}

// compactObject returns typed JSON without its layout. It refuses anything but an object, since null would pass for no arguments.
func compactObject(typed string) (jsontext.Value, error) {
	value := jsontext.Value(typed)
	if err := value.Compact(); err != nil {
		return nil, &problem{http.StatusBadRequest, "nothing was done, because the JSON cannot be read: " + rawjson.Explain(err)}
	}
	if value.Kind() != '{' {
		return nil, &problem{http.StatusBadRequest, "nothing was done, because the arguments must be a JSON object, in { and }"}
	}
	return value, nil
}

// sameJSON reports whether two texts are one JSON value, whatever their layout, escapes and key order.
func sameJSON(a, b jsontext.Value) bool {
	const maxDepth = 1000
	canonical := func(text jsontext.Value) []byte {
		var out bytes.Buffer
		if value, err := rawjson.Parse(text, maxDepth); err == nil {
			_ = value.WriteCanonical(&out) // A buffer takes every write.
		}
		return out.Bytes()
	}
	first := canonical(a)
	return len(first) > 0 && bytes.Equal(first, canonical(b))
}

// refill puts what was posted back into the fields, for a form that failed.
func (form *editForm) refill(v *visit) {
	if typed, changed := v.changed("arguments", form.JSON); changed {
		form.JSON = typed
		form.Open = true
	}
	for i, field := range form.Fields {
		if typed, changed := v.changed(field.Field, field.Value); changed {
			form.Fields[i].Value = typed
			form.Open = true
		}
	}
}

// editedArguments returns the arguments as the posted form has them, or nil if it changes nothing.
func (p *Pages) editedArguments(v *visit, a *inbox.Approval) (jsontext.Value, error) {
	hasFields := false
	for name := range v.r.PostForm {
		hasFields = hasFields || name == "arguments" || strings.HasPrefix(name, "arg.")
	}
	if !hasFields {
		return nil, nil
	}
	held, err := p.core.Inbox.ReadOriginal(v.r.Context(), a.Request)
	if errors.Is(err, store.ErrNotFound) { // Only an ended request's call is dropped, and that can no longer be approved.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	form := newEditForm(held.Args)
	if form == nil {
		return nil, &problem{http.StatusBadRequest, "these arguments are too large to edit, so nothing was done: " +
			"deny the call with a note that asks for the change"}
	}
	return form.apply(v)
}

// A fixChoice is the checkbox that fixes one argument for a pass. Its value in the form is its index.
type fixChoice struct {
	Argument, Value string
	Ticked          bool
}

// fixChoices returns the checkboxes for a call's arguments, ticked as the posted form has them.
func fixChoices(v *visit, args jsontext.Value) (choices []fixChoice) {
	for name, value := range rawjson.Checked(args).Members() {
		if len(choices) == maxFixable {
			break
		}
		ticked := slices.Contains(v.r.PostForm["fix"], strconv.Itoa(len(choices)))
		choices = append(choices, fixChoice{Argument: name, Value: brief(value), Ticked: ticked})
	}
	return choices
}

// fixedArguments returns the names of the arguments that the posted form fixes.
func (p *Pages) fixedArguments(v *visit, a *inbox.Approval) (names []string, _ error) {
	posted := slices.Compact(slices.Sorted(slices.Values(v.r.PostForm["fix"])))
	if len(posted) == 0 {
		return nil, nil
	}
	held, err := p.core.Inbox.ReadOriginal(v.r.Context(), a.Request)
	if errors.Is(err, store.ErrNotFound) { // The request has ended, and can no longer be approved.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, choice := range fixChoices(v, held.Args) {
		if choice.Ticked {
			names = append(names, choice.Argument)
		}
	}
	if len(names) != len(posted) {
		return nil, &problem{
			http.StatusBadRequest,
			"the form fixes an argument that the call does not have, so nothing was done: try again",
		}
	}
	return names, nil
}

// brief returns the start of a value, for a line that only has to tell it from others.
func brief(value rawjson.Node) string {
	if value.Kind() == '"' && len(value.Raw()) <= 4<<10 {
		return cloneStart(strings.ReplaceAll(asTyped(value.Text()), "\n", " "))
	}
	return cloneStart(rawjson.Share(value.Raw()))
}

// cloneStart returns a copy of the start of a text, which does not keep the rest in memory.
func cloneStart(text string) string { return strings.Clone(rawjson.Cut(text, 60)) }
