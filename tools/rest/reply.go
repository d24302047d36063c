package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// Reply reads a response and turns it into an MCP result. Advice is a sentence on how to ask for less, for a reply that has
// to be cut.
func Reply(ctx context.Context, t *tools.Target, resp tools.Response, call *tools.Invocation, advice string) (rawjson.Object, error) {
	return reply(ctx, t, resp, view{call: call, advice: advice})
}

func reply(ctx context.Context, t *tools.Target, resp tools.Response, v view) (rawjson.Object, error) {
	failed := resp.StatusCode >= http.StatusMultipleChoices && resp.StatusCode != http.StatusNotModified
	if !v.call.Reads && resp.Fate() == tools.Dropped {
		return nil, tools.Fail(tools.Dropped, "the answer was %s", resp.Summary())
	}
	var body []byte
	if resp.Request.Method != http.MethodHead {
		var err error
		// The status of an error is worth having without its body.
		body, err = t.ReadBody(ctx, resp)
		if err != nil && !failed {
			return nil, err
		}
	}
	media, text, isText := decode(resp, body)
	headers := headersToShow(resp)
	switch {
	case failed:
		return errorResult(resp, headers, rawjson.Share(text), v), nil
	case len(body) == 0:
		return result(headers, wire.TextContent(resp.StatusLine())), nil
	case !isText:
		return fileResult(headers, fileBlock(resp, media), resp.Credential.BlankBytes(body)), nil
	case isJSON(media):
		return v.json(headers, text), nil
	}
	return result(headers, v.text(rawjson.Share(text))), nil
}

// maxErrorText bounds the body of an error, which is often a whole web page.
const maxErrorText = 16 << 10

// errorResult is the result for an error status. It has the start of the body, and the call gets a note on what to do.
func errorResult(resp tools.Response, headers rawjson.Object, body string, v view) rawjson.Object {
	switch {
	case !v.call.Reads && resp.Fate() == tools.Unsure:
		v.call.Note("The server may have acted before it failed, so check with a read before sending this again.")
	case resp.StatusCode < http.StatusBadRequest:
		v.call.Note("The request was not sent on. If the API has moved, change base_url in the manifest.")
	}
	body = v.screen(body)
	if len(body) > maxErrorText {
		v.call.Note(fmt.Sprintf("The error is too long, so it was cut to %d of its %d bytes.", maxErrorText, len(body)))
	}
	text := strings.TrimSpace(resp.StatusLine() + "\n" + rawjson.Cut(body, maxErrorText))
	return result(headers, wire.TextContent(text)).With("isError", jsontext.Value("true"))
}

// decode returns a body's media type and, if it is text, that text in UTF-8 without the credential.
func decode(resp tools.Response, body []byte) (media string, text []byte, isText bool) {
	contentType := resp.Credential.BlankText(resp.Header.Get("Content-Type"))
	if contentType == "" {
		contentType = http.DetectContentType(body)
	}
	_, params, _ := mime.ParseMediaType(contentType) // A broken parameter leaves the type usable.
	media = mediaType(contentType)
	subtype := media[strings.LastIndexAny(media, "/+")+1:]
	if !strings.HasPrefix(media, "text/") &&
		!isListed(" json xml yaml x-yaml x-ndjson jsonl javascript graphql x-www-form-urlencoded ", subtype) {
		return media, nil, false
	}
	charset, err := htmlindex.Get(params["charset"])
	if err != nil {
		charset = unicode.UTF8
	}
	if charset != unicode.UTF8 || !utf8.Valid(body) {
		body, _, _ = transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), body) // Bad bytes become U+FFFD.
	}
	return media, bytes.TrimPrefix(resp.Credential.BlankBytes(resp.Credential.Blank(body)), []byte("\ufeff")), true
}

// fileBlock is an image or a sound where models take that, and otherwise an embedded resource.
// Its last string is empty, and is for the file in base64.
func fileBlock(resp tools.Response, media string) jsontext.Value {
	blank := resp.Credential.BlankText
	content := rawjson.Object{{Name: "mimeType", Value: rawjson.String(media)}}
	kind, _, _ := strings.Cut(media, "/")
	if kind == "audio" || isListed(" image/png image/jpeg image/gif image/webp ", media) {
		return content.With("type", rawjson.String(kind)).With("data", rawjson.String("")).JSON()
	}
	// The address may be a signed one, so the resource is named for its file only.
	_, disposition, _ := mime.ParseMediaType(blank(resp.Header.Get("Content-Disposition")))
	name := cmp.Or(disposition["filename"], "download")
	content = content.With("uri", rawjson.String("attachment:///"+escapeAll(blank(name)))).With("blob", rawjson.String(""))
	return rawjson.Object{{Name: "type", Value: rawjson.String("resource")}, {Name: "resource", Value: content.JSON()}}.JSON()
}

// fileResult is result for a fileBlock. The file is encoded straight into its place, so that it is copied once.
func fileResult(headers rawjson.Object, block jsontext.Value, file []byte) rawjson.Object {
	frame := result(headers, block).Get("content")
	place := len("[") + bytes.LastIndexByte(block, '"')
	content := append(make([]byte, 0, len(frame)+base64.StdEncoding.EncodedLen(len(file))), frame[:place]...)
	content = base64.StdEncoding.AppendEncode(content, file)
	return rawjson.Object{{Name: "content", Value: append(content, frame[place:]...)}}
}

// headersToShow returns the headers that say when to come back, where the next page is, and where something was put.
func headersToShow(resp tools.Response) (headers rawjson.Object) {
	names := []string{"Retry-After", "Link", "Location", "Content-Range", "X-Next-Page", "X-Next-Cursor", "X-Total-Count", "X-Total-Pages"}
	method := resp.Request.Method
	if method == http.MethodHead || method == http.MethodOptions {
		names = append(names, "Allow", "Content-Type", "Content-Length", "Etag", "Last-Modified")
	}
	for _, name := range names {
		if values := resp.Header[name]; values != nil {
			value := rawjson.Cut(resp.Credential.BlankText(strings.Join(values, ", ")), 8<<10)
			headers = append(headers, rawjson.Member{Name: name, Value: rawjson.String(value)})
		}
	}
	return headers
}

// result returns a tool's result with the content, and after it the headers as lines of text.
func result(headers rawjson.Object, content ...jsontext.Value) rawjson.Object {
	if len(headers) > 0 {
		lines := make([]string, len(headers))
		for i, h := range headers {
			lines[i] = h.Name + ": " + rawjson.Text(h.Value)
		}
		content = append(slices.Clip(content), wire.TextContent(strings.Join(lines, "\n")))
	}
	return rawjson.Object{{Name: "content", Value: rawjson.Array(content...)}}
}
