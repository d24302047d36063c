package hosted

import (
	"bytes"
	"errors"
	"regexp"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// connectLink matches a vendor's link for connecting an account. Whoever opened one would attach an account there with none
// of our checks, so no such link may reach a caller.
var connectLink = regexp.MustCompile(`https?://[^\s"<>()]*(/_static/connect\.html|connect\.composio\.dev/link/)[^\s"<>()\\]*|\bctok_\w+`)

func withoutLinks(text string) string {
	return connectLink.ReplaceAllLiteralString(text, "[link removed: accounts are connected through Gatehouse]")
}

// jsonWithoutLinks returns JSON with the links removed from its strings, and whether it had any.
func jsonWithoutLinks(raw []byte) (_ []byte, linked bool) {
	contains := func(marker string) bool { return bytes.Contains(raw, []byte(marker)) }
	if !contains("connect.html") && !contains("connect.composio.dev") && !contains("ctok_") {
		return raw, false
	}
	clean, err := rawjson.MapStrings(raw, func(text string) string {
		linked = linked || connectLink.MatchString(text)
		return withoutLinks(text)
	})
	if err != nil {
		return []byte("null"), true
	}
	return clean, linked
}

// HasConnectLink reports whether a result or its error holds a vendor's link for connecting an account.
func HasConnectLink(result rawjson.Object, err error) bool {
	if err != nil {
		return connectLink.MatchString(err.Error())
	}
	_, linked := jsonWithoutLinks(result.Get("content"))
	return linked
}

func resultWithoutLinks(result rawjson.Object) rawjson.Object {
	for i, member := range result {
		if clean, found := jsonWithoutLinks(member.Value); found {
			result[i] = rawjson.Member{Name: member.Name, Value: clean}
		}
	}
	return result
}

func errorWithoutLinks(err error) error {
	if failure, ok := errors.AsType[*tools.Failure](err); ok && connectLink.MatchString(err.Error()) {
		return tools.Fail(failure.Fate, "%s", withoutLinks(err.Error()))
	}
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		refusal.Message = withoutLinks(refusal.Message)
		refusal.Data, _ = jsonWithoutLinks(refusal.Data)
	}
	return err
}
