package address

import (
	"encoding/base64"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// These are parts of the patterns below.
const (
	anyHost    = `(\[[0-9a-f:.%\w]+\]|[\w.-]+)`
	dottedHost = `([\w-]+\.)+([a-z]{2,}|\d{1,3})`
	port       = `([1-9]\d{1,3}|[1-6]\d{4})`
	extension  = `\.(db3?|sqlite3?|duckdb|mdb|accdb|mdf|sock|socket|json|ya?ml|toml|ini|conf|cfg|env|pem|key|crt|p8|p12|pfx|` +
		`csv|parquet|xlsx?|txt|log|sql|git|sh|js|py)`
)

var (
	// certain matches what is an address under any name.
	certain = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`[a-z0-9]:[/\\]{2}`, // a URL of any scheme, anywhere in the text
		`^(jdbc|odbc|r2dbc|dbi|file|sqlite3?|duckdb|unix|tcp|udp|npipe|https?|wss?|ftp):\S`,
		`@(tcp[46]?|unix|cloudsql)?\(.*\)|^(tcp[46]?|unix)\(`,         // MySQL's user:pw@tcp(host)
		`[:/].*@(/|localhost\b|` + dottedHost + `($|[:/?,]))`,         // user:pw@host
		`(^|@)` + anyHost + `:` + port + `($|[/?;:]|,.*[.:])`,         // host:port
		`^` + dottedHost + `(,` + port + `$|\\\w+$)|^localhost($|\W)`, // host,port and host\instance
		`@` + dottedHost + `:[/~]`,                                    // user@host:/path
		`(^|[/\\])\.\.($|[/\\])|^\.($|[/\\])|^\.[a-z][\w.-]*[/\\]`,
		`^~([a-z_][\w-]*)?[/\\]|^~$|^(\$\{?[a-z_]+\}?|%[a-z_]+%)[/\\]`,
		`^\\[\w .?$-]*($|[/\\])|^[a-z]:\\|^[a-z]:/[^+=]*$`,
		`^[\w./\\:@ -]*` + extension + `($|\?)`,
	}, "|"))
	// relativePath matches plain words with slashes between them.
	relativePath = regexp.MustCompile(`^[a-z_.-]+([/\\][a-z_.-]*)+$`)
	// likely matches what is an address unless its name says that it is a secret or a user.
	likely = regexp.MustCompile(`^` + dottedHost + `\.?($|[/:])|:.*@` + anyHost + `($|[/?])`)

	setting    = regexp.MustCompile(`(?:^|[\s;,&?:(])-{0,2}([A-Za-z][\w.-]*)\s*=\s*([^\s;,&=][^\s;,&]*)`)
	base64Text = regexp.MustCompile(`^[A-Za-z0-9+/]{12,}={0,2}$`)
	plainName  = regexp.MustCompile(`^[\w .-]+$`)
	// topFolder matches the usual ones of Linux and macOS, since the program may see another file system than ours.
	topFolder = regexp.MustCompile(`(?i)^(app|applications|bin|data|dev|etc|home|library|media|mnt|opt|private|proc|root|run|srv|sys|` +
		`system|tmp|users|usr|var|volumes|workspace)$`)
)

// maxRereading bounds the bytes that In reads, as a multiple of the size of its input. Encodings within each other, and
// a long name over many values, make it read a text again. A value that needs more is taken for an address.
const maxRereading = 6

// In reports whether a value is an address or holds one. Its name may be "", and dir is where relative paths start.
func In(name, value, dir string) bool {
	r := &reading{dir: dir, bytesLeft: maxRereading * (len(name) + len(value))}
	return r.finds(name, value)
}

// A reading looks at one value and at its parts.
type reading struct {
	dir       string
	bytesLeft int
}

func (r *reading) finds(name, value string) bool {
	r.bytesLeft -= len(name) + len(value)
	if r.bytesLeft < 0 {
		return true
	}
	value = strings.Trim(strings.TrimSpace(value), "\"'`")
	meaning := meaningOf(name)
	_, notIP := netip.ParseAddr(strings.Trim(value, "[]"))
	switch {
	case value == "":
		return false
	case meaning == location, notIP == nil, certain.MatchString(value), r.isPath(value):
		return true
	case meaning == unknown && likely.MatchString(value):
		return true
	}
	return r.findsInJSON(value) || r.findsInSettings(value) || r.findsEncoded(name, value)
}

// isPath tells a path from a key in base64 or a generated password, which have slashes too and may start with one.
func (r *reading) isPath(value string) bool {
	first, _, hasSlash := strings.Cut(strings.TrimLeft(value, "/"), "/")
	if !strings.HasPrefix(value, "/") {
		return relativePath.MatchString(value) || hasSlash && exists(r.dir, first)
	}
	if topFolder.MatchString(first) || exists("/", first) {
		return true
	}
	mixedCase := value != strings.ToLower(value) && value != strings.ToUpper(value)
	return plainName.MatchString(first) && (!base64Text.MatchString(value) || !mixedCase)
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// findsInSettings looks at a list of key=value, such as a DSN of libpq, ADO.NET or ODBC.
func (r *reading) findsInSettings(value string) bool {
	for _, match := range setting.FindAllStringSubmatch(value, -1) {
		if r.finds(match[1], match[2]) {
			return true
		}
	}
	return false
}

// findsInJSON looks at each text in a JSON object or array, under the name of its member.
func (r *reading) findsInJSON(value string) bool {
	if value[0] != '{' && value[0] != '[' {
		return false
	}
	decoder := jsontext.NewDecoder(strings.NewReader(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	name := ""
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		within, count := decoder.StackIndex(decoder.StackDepth())
		switch {
		case token.Kind() != '"':
		case within == '{' && count%2 == 1:
			name = token.String()
		case r.finds(name, token.String()):
			return true
		}
	}
}

// findsEncoded looks through percent-encoding, and through base64 that holds JSON or a URL.
func (r *reading) findsEncoded(name, value string) bool {
	unescaped, err := url.PathUnescape(value)
	if err == nil && unescaped != value {
		return r.finds(name, unescaped)
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	text := string(decoded)
	if err != nil || !utf8.ValidString(text) {
		return false
	}
	return (strings.HasPrefix(text, "{") || strings.Contains(text, "://")) && r.finds(name, text)
}
