package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"gatehouse/internal/weburl"
)

const (
	// connectTimeout applies to each host in turn, and poolSize is how many connections there are beside the listener's.
	connectTimeout = 3 * time.Second
	poolSize       = 8
)

var errStandby = errors.New("this server is a standby, or is read-only")

// IsAddress reports whether a store's address is one for this package (PostgreSQL manual, "Connection URIs").
func IsAddress(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// lateAt matches an address with an @ past its user and password. That comes of punctuation
// in the password, part of which would be taken for a host.
var lateAt = regexp.MustCompile(`://[^/?#@]*[/?#@].*@`)

// parseAddress reads an address as libpq would, with its variables and password file, but for the default of sslmode.
func parseAddress(address string) (*pgxpool.Config, error) {
	const form = "write it as postgres://USER:PASSWORD@host:5432/DATABASE, and percent-encode any punctuation in the password"
	if lateAt.MatchString(address) {
		return nil, errors.New("the store's address cannot be read: " + form)
	}
	config, err := pgxpool.ParseConfig(address)
	parameters := parametersOf(address)
	if parameters.Has("sslmode") && parameters.Get("sslmode") == "" {
		return nil, errors.New("the store's address has an empty sslmode: leave that out, or give it a value such as verify-full")
	}
	// Without sslmode, libpq would take any certificate, or none. Whoever can write to the store can become anyone.
	if err == nil && !parameters.Has("sslmode") && os.Getenv("PGSSLMODE") == "" && !isLocal(config.ConnConfig) {
		config, err = pgxpool.ParseConfig(withParameter(address, "sslmode=verify-full"))
	}
	if err != nil {
		return nil, fmt.Errorf("the store's address cannot be read%s: %s", faultOf(err), form)
	}

	if !parameters.Has("pool_max_conns") {
		config.MaxConns = poolSize
	}
	session := config.ConnConfig
	session.ConnectTimeout = cmp.Or(session.ConnectTimeout, connectTimeout)
	session.RuntimeParams["application_name"] = cmp.Or(session.RuntimeParams["application_name"], "gatehouse")
	session.ValidateConnect = checkPrimary
	session.OnNotice = markUnreplicated
	return config, nil
}

// parametersOf returns an address's query. The address may list several hosts, so it is not read as a URL.
func parametersOf(address string) url.Values {
	_, query, _ := strings.Cut(address, "?")
	parameters, _ := url.ParseQuery(query) // The driver refuses what cannot be read.
	return parameters
}

func withParameter(address, parameter string) string {
	if strings.Contains(address, "?") {
		return address + "&" + parameter
	}
	return address + "?" + parameter
}

// isLocal reports whether every host is on this machine: a loopback address, or the folder of a Unix socket.
func isLocal(config *pgx.ConnConfig) bool {
	hosts := []string{config.Host}
	for _, fallback := range config.Fallbacks {
		hosts = append(hosts, fallback.Host)
	}
	return !slices.ContainsFunc(hosts, func(host string) bool { return !weburl.IsLoopback(host) && !strings.HasPrefix(host, "/") })
}

// faultOf says what is wrong with an address's TLS settings, or returns "". The driver's other complaints may quote the password.
func faultOf(err error) string {
	if _, fault, found := strings.Cut(err.Error(), "failed to configure TLS "); found {
		return " " + fault
	}
	return ""
}

// checkPrimary refuses a server that takes no writes, so that the driver tries the address's next host.
func checkPrimary(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, "SHOW transaction_read_only").ReadAll()
	if err == nil && string(results[0].Rows[0][0]) == "on" {
		return errStandby
	}
	return err
}

// explain adds what to do about an error that was met while opening, where the error itself does not say.
func explain(err error, config *pgx.ConnConfig) error {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notConnected := errors.AsType[*pgconn.ConnectError](err)
	role := pgx.Identifier{config.User}.Sanitize()
	var advice string
	switch code := codeOf(err); {
	case code == codeBadPassword, code == codeNotAuthorized:
		advice = "check the user and password, as in postgres://USER:PASSWORD@host/DATABASE, and that the server lets this machine in"
	case code == codeNoSuchDatabase:
		advice = fmt.Sprintf("create it with `CREATE DATABASE %s OWNER %s`", pgx.Identifier{config.Database}.Sanitize(), role)
	case code == codeNoPrivilege, code == codeNoSchema:
		advice = fmt.Sprintf("make the role the database's owner, or run `GRANT USAGE, CREATE ON SCHEMA public TO %s` in it", role)
	case code == codeTooManySessions:
		advice = "raise max_connections, or give each replica fewer with ?pool_max_conns=4"
	case errors.Is(err, errStandby):
		advice = "give the primary's address, or list every host, as in postgres://USER@one,two/DATABASE"
	case badCertificate:
		advice = "name the CA that signed its certificate with ?sslrootcert=FILE, and use a host that the certificate names"
	case strings.Contains(err.Error(), "server refused TLS") && code == "" && requiresTLS(config):
		advice = "turn on TLS at the server; or, on a network that you trust, add ?sslmode=disable"
	case notConnected:
		advice = "check that PostgreSQL is running there, and has finished starting"
	default:
		return err
	}
	return &openError{cause: err, advice: advice}
}

func requiresTLS(config *pgx.ConnConfig) bool {
	isPlain := func(fallback *pgconn.FallbackConfig) bool { return fallback.TLSConfig == nil }
	return config.TLSConfig != nil && !slices.ContainsFunc(config.Fallbacks, isPlain)
}

// An openError is the driver's error on one line, with what to do about it.
type openError struct {
	cause  error
	advice string
}

func (e *openError) Unwrap() error { return e.cause }

func (e *openError) Error() string {
	// The driver lists every attempt. Where the server itself has answered, only that matters.
	if refusal, ok := errors.AsType[*pgconn.PgError](e.cause); ok {
		return refusal.Message + "; " + e.advice
	}
	lines := strings.Split(e.cause.Error(), "\n")
	return strings.TrimSpace(lines[len(lines)-1]) + "; " + e.advice
}
