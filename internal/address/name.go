// Package address tells a text that points a program at a host or a file from a secret. It goes by the
// text's form, by the name that it has, and by where in a template it stands. It knows nothing of who gave it.
package address

import (
	"regexp"
	"slices"
	"strings"
)

// A meaning is what a name says of its value.
type meaning int

const (
	unknown meaning = iota
	// proof is a secret, or the name of whoever it belongs to.
	proof
	location
)

// Each of these matches one word of a name, in upper case. Those that start with \w* also match the end of a
// longer word, as in PGPASSWORD and PGHOST.
var (
	proofWord = regexp.MustCompile(`^(\w*(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|KEY|USER|USERNAME)S?|PASS|PWD|PW|PIN|PAT|JWT|OTP|` +
		`AUTH|AUTHORIZATION|BEARER|COOKIES?|SESSION|SIG|SIGNATURE|SALT|SEED|LICEN[CS]E|CREDS?|CREDENTIALS?|CERT|CERTIFICATE|` +
		`ID|UID|SID|LOGIN|EMAIL|ROLE|VERSION|HEADERS?)$`)
	locationWord = regexp.MustCompile(`^(\w*(URL|DSN|HOST|HOSTNAME|ADDR|ADDRESS|ADDRESSES|ENDPOINT|SERVER|SOCKET|DOMAIN|FILE|FILENAME|` +
		`PATH|DIRECTORY|FOLDER|CONFIG|DATABASE|DATASOURCE|CONNECTION|CONNECTIONSTRING|CONNSTR|CONNSTRING|CONNINFO|PROXY)S?|` +
		`URIS?|IPS?|PORT|SOCK|DIRS?|ROOT|DB|DBNAME|DBQ|CONN|SOURCE|DRIVER|BROKERS?|NODES?|CLUSTER|INSTANCE|SITE|ORIGIN|TARGET|` +
		`BASE|REMOTE|UPSTREAM|REGISTRY|GATEWAY|WEBHOOK|JDBC|ODBC|PG(PORT|SERVICE|SSLROOTCERT))$`)
	// misleading matches the names of locations whose last word says otherwise.
	misleading = regexp.MustCompile(`(APPLICATION_CREDENTIALS|CLOUD_ID|SNOWFLAKE_ACCOUNT|PGSSL(KEY|CERT))$`)
	// personal matches addresses that are no place on a network or a disk.
	personal  = regexp.MustCompile(`(MAIL|WALLET|FROM|SENDER)_?ADDRESS$`)
	wordBreak = regexp.MustCompile(`[^A-Z]+`)
)

// Named reports whether the name of a variable, flag or setting says that its value is an address.
func Named(name string) bool { return meaningOf(name) == location }

// NamedSecret reports whether a name says that its value is a secret or a user.
func NamedSecret(name string) bool { return meaningOf(name) == proof }

// meaningOf goes by the last word that says anything, so DB_PASSWORD is a secret and TOKEN_URL_EU an address.
func meaningOf(name string) meaning {
	name = strings.ToUpper(name)
	switch {
	case misleading.MatchString(name):
		return location
	case personal.MatchString(name):
		return proof
	}
	for _, word := range slices.Backward(wordBreak.Split(name, -1)) {
		switch {
		case proofWord.MatchString(word):
			return proof
		case locationWord.MatchString(word):
			return location
		}
	}
	return unknown
}
