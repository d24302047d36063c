package postman

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// An item is the collection, a folder or a request. Scripts and saved responses are not read.
type item struct {
	Name        text           `json:"name"`
	Description text           `json:"description"`
	Items       []*item        `json:"item"`
	Variables   []entry        `json:"variable"`
	Auth        jsontext.Value `json:"auth"`
	// Request is read on its own, so that a broken one costs only itself.
	Request  jsontext.Value `json:"request"`
	Behavior struct {
		KeepsBody bool `json:"disableBodyPruning"`
	} `json:"protocolProfileBehavior"`
}

type request struct {
	Method      text           `json:"method"`
	URL         address        `json:"url"`
	Headers     headers        `json:"header"`
	Auth        jsontext.Value `json:"auth"`
	Description text           `json:"description"`
	Body        body           `json:"body"`
}

// readRequest reads a request, which may be only a URL.
func readRequest(v jsontext.Value) (r request, err error) {
	if v.Kind() == '"' {
		return r, r.URL.UnmarshalJSON(v)
	}
	return r, json.Unmarshal(v, &r)
}

type body struct {
	Mode       string  `json:"mode"`
	Disabled   bool    `json:"disabled"`
	Raw        text    `json:"raw"`
	URLEncoded []entry `json:"urlencoded"`
	FormData   []entry `json:"formdata"`
	GraphQL    struct {
		Query     text           `json:"query"`
		Variables jsontext.Value `json:"variables"`
	} `json:"graphql"`
	Options struct {
		Raw struct {
			Language string `json:"language"`
		} `json:"raw"`
	} `json:"options"`
}

// An entry is a variable, a header, or a field of a query or form.
type entry struct {
	Key         text `json:"key"`
	ID          text `json:"id"`
	Value       text `json:"value"`
	Type        text `json:"type"`
	ContentType text `json:"contentType"`
	Description text `json:"description"`
	Disabled    bool `json:"disabled"`
}

func (e entry) name() string { return strings.TrimSpace(string(cmp.Or(e.Key, e.ID))) }

// A text is a string, a number or boolean as it is written, or a description's content.
type text string

func textOf(v jsontext.Value) string {
	switch v.Kind() {
	case '{':
		return rawjson.Fields(v.Clone()).Text("content")
	case '0', 't', 'f':
		return string(v)
	}
	return rawjson.Text(v)
}

func (t *text) UnmarshalJSON(raw []byte) error {
	*t = text(textOf(raw))
	return nil
}

// headers are a list of entries, or one string of "Name: value" lines.
type headers []entry

func (h *headers) UnmarshalJSON(raw []byte) error {
	if jsontext.Value(raw).Kind() != '"' {
		return json.Unmarshal(raw, (*[]entry)(h))
	}
	for line := range strings.Lines(rawjson.Text(raw)) {
		line, disabled := strings.CutPrefix(line, "//")
		if name, value, ok := strings.Cut(line, ":"); ok {
			*h = append(*h, entry{Key: text(name), Value: text(strings.TrimSpace(value)), Disabled: disabled})
		}
	}
	return nil
}

// An address is a request's URL: the text before its query, and its parts.
type address struct {
	location         string
	query, variables []entry
	password         string
}

func (a *address) UnmarshalJSON(raw []byte) error {
	var parts struct {
		Raw      text           `json:"raw"`
		Protocol text           `json:"protocol"`
		Host     jsontext.Value `json:"host"`
		Port     text           `json:"port"`
		Path     jsontext.Value `json:"path"`
		Query    []entry        `json:"query"`
		Variable []entry        `json:"variable"`
		Auth     struct {
			Password text `json:"password"`
		} `json:"auth"`
	}
	if jsontext.Value(raw).Kind() == '"' {
		parts.Raw = text(rawjson.Text(raw))
	} else if err := json.Unmarshal(raw, &parts); err != nil {
		return err
	}
	whole, _, _ := strings.Cut(strings.TrimSpace(string(parts.Raw)), "#")
	location, query, _ := strings.Cut(whole, "?")
	*a = address{location: location, query: parts.Query, variables: parts.Variable, password: string(parts.Auth.Password)}
	if parts.Query == nil {
		for pair := range strings.SplitSeq(query, "&") {
			key, value, _ := strings.Cut(pair, "=")
			a.query = append(a.query, entry{Key: text(key), Value: text(value)})
		}
	}
	// The parts are what Postman sends; raw is only what was typed.
	if host := joined(parts.Host, "."); host != "" {
		if parts.Protocol != "" {
			host = string(parts.Protocol) + "://" + host
		}
		a.location = strings.TrimSuffix(host+":"+string(parts.Port), ":")
		if path := joined(parts.Path, "/"); path != "" {
			a.location += "/" + strings.TrimPrefix(path, "/")
		}
	}
	return nil
}

// joined reads a host or path, which is a string or a list of segments.
func joined(v jsontext.Value, separator string) string {
	if v.Kind() != '[' {
		return rawjson.Text(v)
	}
	var segments []string
	for _, segment := range rawjson.Elements(v) {
		if segment.Kind() == '{' {
			segment = rawjson.Fields(segment).Get("value")
		}
		segments = append(segments, textOf(segment))
	}
	return strings.Join(segments, separator)
}
