package rest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"gatehouse/internal/rawjson"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/schema"
)

var placeholder = regexp.MustCompile(`\{[^{}/]+\}`)

// Placeholders returns the names between braces in a path, each once.
func Placeholders(path string) (names []string) {
	for _, match := range placeholder.FindAllString(path, -1) {
		if name := match[1 : len(match)-1]; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// A plan is an operation made ready for sending.
type plan struct {
	Operation
	// literals is the escaped path, split at slots, which are the names of its parameters.
	literals, slots []string
	query           string
	// declared has the folded names in the query, cookies and form, stems their stems, and
	// fields the form's own as they are spelled.
	declared, stems, fields map[string]bool
	// hasDefaults is set if the schema may name a default.
	hasDefaults bool

	// The rest is for reading a request back.
	segments                   []segment
	fixed                      []fixedValue
	inQuery, inCookies, inForm fieldSet
	// riskIsOpen is set for a read that its arguments could make a write.
	riskIsOpen bool
}

func planOf(a *tools.Action) (*plan, error) {
	made, err := a.Memo(func() (any, error) {
		p := &plan{declared: map[string]bool{}, stems: map[string]bool{}, fields: map[string]bool{}}
		if err := json.Unmarshal(a.Detail, &p.Operation); err != nil {
			return nil, fmt.Errorf("its stored description cannot be read: %w", err)
		}
		input := rawjson.Fields(a.Definition).Get("inputSchema")
		p.splitPath()
		p.declare(input)
		p.sortParams()
		p.hasDefaults = bytes.Contains(input, []byte(`"default"`))
		p.riskIsOpen = leavesRiskOpen(a, &p.Operation)
		return p, nil
	})
	if err != nil {
		return nil, err
	}
	return made.(*plan), nil
}

func (p *plan) splitPath() {
	path, query := splitQuery(p.Path)
	if path != "" && path[0] != '/' {
		path = "/" + path
	}
	p.query = escapeLiteral(query, "?[]")
	p.literals = each(placeholder.Split(path, -1), func(s string) string { return escapeLiteral(s, "") })
	p.slots = slotsIn(path)
	for _, text := range splitTemplate(path) {
		p.segments = append(p.segments, newSegment(text, p.Params))
	}
}

// sortParams sorts the parameters by where they go, and sets apart those that no argument gives.
func (p *plan) sortParams() {
	for _, f := range splitFields(p.query, "&") {
		p.fixed = append(p.fixed, fixedValue{"query", f.name, f.text})
	}
	byPlace := map[string][]*Param{}
	for i := range p.Params {
		param := &p.Params[i]
		if param.Arg == "" {
			p.fixed = append(p.fixed, fixedValue{param.In, param.Name, plain(param.Default)})
		} else {
			byPlace[param.In] = append(byPlace[param.In], param)
		}
	}
	p.inQuery = newFieldSet(byPlace["query"])
	p.inCookies = newFieldSet(byPlace["cookie"])
	if !p.Body.isForm() {
		return
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(p.fields)), maps.Keys(p.Body.Fields))
	slices.Sort(names)
	var fields []*Param
	for _, name := range slices.Compact(names) {
		fields = append(fields, p.formField(name))
	}
	p.inForm = newFieldSet(fields)
}

// escapeLiteral escapes what a URL cannot hold, and leaves escapes that are there already.
func escapeLiteral(s, keep string) string {
	if _, err := url.PathUnescape(s); err == nil {
		keep += "%"
	}
	return escape(s, keep+"/:@!$&'()*+,;=")
}

func (p *plan) declare(input jsontext.Value) {
	names := queryStems(p.query)
	for _, param := range p.Params {
		if param.In == "query" || param.In == "cookie" {
			names = append(names, param.Name)
		}
	}
	if p.Body.isForm() {
		for _, field := range schema.Properties(input, rawjson.Fields(input).Object("properties").Get(BodyArgument)) {
			p.fields[field.Name] = true
			names = append(names, field.Name)
		}
	}
	for _, name := range names {
		p.declared[fold(name)], p.stems[stem(name)] = true, true
	}
}

func queryStems(query string) (stems []string) {
	values, _ := url.ParseQuery(query) // it returns the pairs that do parse
	for name := range values {
		stems = append(stems, stem(name))
	}
	return stems
}

// request makes the request that the arguments stand for. An error is the arguments' fault.
func (p *plan) request(c *manifest.Connector, base *url.URL, args rawjson.Object) (tools.Request, error) {
	address := *base
	r := tools.Request{Method: p.Method, URL: &address, Header: http.Header{"Accept": {cmp.Or(p.Accept, "application/json, */*;q=0.8")}}}
	d := draft{claims: claims{plan: p, connector: c}, header: r.Header, query: []byte(base.RawQuery)}
	if p.query != "" {
		d.query = []byte(strings.TrimPrefix(base.RawQuery+"&"+p.query, "&"))
	}
	for i := range p.Params {
		if err := d.add(&p.Params[i], args); err != nil {
			return r, fmt.Errorf("%s: %w", cmp.Or(p.Params[i].Arg, p.Params[i].Name), err)
		}
	}
	path, err := d.path()
	if err != nil {
		return r, err
	}
	if len(path)+len(d.query) > maxAddress {
		return r, fmt.Errorf("they make a path and query of more than %d KiB; send less at once", maxAddress>>10)
	}
	address.RawPath = strings.TrimSuffix(base.EscapedPath(), "/") + path
	address.RawQuery = string(d.query)
	address.Fragment = ""
	if path == "" {
		address.RawPath = base.EscapedPath()
	}
	if address.Path, err = url.PathUnescape(address.RawPath); err != nil {
		return r, err
	}
	if len(d.cookies) > 0 {
		r.Header.Set("Cookie", string(d.cookies))
	}
	body, err := d.body(args.Get(BodyArgument))
	r.Body = [][]byte{body}
	return r, err
}

// A draft is a request whose parameters are being filled in.
type draft struct {
	claims
	header         http.Header
	inPath         []pair
	query, cookies []byte
	members        rawjson.Object
	// values counts those that are spelled out so far.
	values int
}

func (d *draft) add(p *Param, args rawjson.Object) error {
	v := p.Default
	if given := args.Get(p.Arg); given != nil && p.Arg != "" {
		v = given
	}
	switch {
	case p.In == "body" && v != nil:
		d.members = append(d.members, rawjson.Member{Name: p.Name, Value: v})
		return nil
	case p.In != "path" && p.omits(v):
		return nil
	}
	if err := d.count(p, v); err != nil {
		return err
	}
	switch p.In {
	case "path":
		return d.addToPath(p, v)
	case "header":
		return d.addHeader(p, v)
	}
	pairs, err := p.pairs(v, p.escape)
	if err != nil {
		return err
	}
	if err := d.admit(p.Arg, p.In, p.Name, pairs); err != nil {
		return err
	}
	if p.In == "cookie" {
		d.cookies = appendPairs(d.cookies, "; ", pairs)
	} else {
		d.query = appendPairs(d.query, "&", pairs)
	}
	return nil
}

func (d *draft) addHeader(p *Param, v jsontext.Value) error {
	text, err := p.single(v, verbatim)
	switch {
	case err != nil:
		return err
	case !httpguts.ValidHeaderFieldValue(text):
		return errors.New("it is sent as a header, so it cannot hold a line break or another control character")
	case reserved(d.connector, p.In, p.Name):
		return errors.New("the connector sets this header itself; leave it out")
	}
	d.header.Set(p.Name, text)
	return nil
}

var errPathValue = errors.New(`it is part of the path, so it cannot be empty, "." or "..", or hold those between slashes`)

func (d *draft) addToPath(p *Param, v jsontext.Value) error {
	parts, _ := p.flat(v)
	// An escaped slash keeps a value in its segment, but some proxies unescape it and then resolve the dots.
	if absent(v) || len(parts) == 0 || slices.Contains(parts, "") || slices.ContainsFunc(parts, hasDotSegment) {
		return errPathValue
	}
	text, err := p.single(v, escapeAll)
	d.inPath = append(d.inPath, pair{name: p.Name, value: text, escaped: true})
	return err
}

func hasDotSegment(path string) bool {
	for segment := range strings.FieldsFuncSeq(path, isSlash) {
		if segment == "." || segment == ".." {
			return true
		}
	}
	return false
}

func (d *draft) path() (string, error) {
	path := d.literals[0]
	for i, slot := range d.slots {
		at := slices.IndexFunc(d.inPath, func(p pair) bool { return p.name == slot })
		if at < 0 {
			return "", fmt.Errorf("no argument gives the {%s} in the path", slot)
		}
		path += d.inPath[at].value + d.literals[i+1]
	}
	return path, nil
}
