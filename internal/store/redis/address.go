package redis

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// errAddress quotes nothing, since any part of a misread address may be a password.
var errAddress = errors.New("the store's address cannot be read: write it like postgres://USER:PASSWORD@host/DATABASE " +
	"or redis://:PASSWORD@host:6379/0, " +
	"or rediss:// for TLS, and percent-encode the password's punctuation")

// parseAddress reads a store's URL. go-redis's own parsers are not used: they
// quote the URL in errors, and let it turn retries on.
func parseAddress(address string) (*goredis.UniversalOptions, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || (u.Scheme != "redis" && u.Scheme != "rediss") || u.Hostname() == "" || u.Fragment != "" {
		return nil, errAddress
	}
	db, dbErr := strconv.ParseUint(cmp.Or(strings.Trim(u.Path, "/"), "0"), 10, 16)
	query, err := url.ParseQuery(u.RawQuery)
	if dbErr != nil || err != nil {
		return nil, errAddress
	}
	known := []string{"addr", "master_name", "sentinel_username", "sentinel_password"}
	if u.Scheme == "rediss" {
		known = append(known, "ca_file", "cert_file", "key_file")
	}
	for name := range query {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("the store's address has an unknown parameter: %s:// takes %s", u.Scheme, strings.Join(known, ", "))
		}
	}
	o := &goredis.UniversalOptions{
		DB:               int(db),
		Username:         u.User.Username(),
		ClientName:       "gatehouse",
		MasterName:       query.Get("master_name"),
		SentinelUsername: query.Get("sentinel_username"),
		SentinelPassword: query.Get("sentinel_password"),
		// A write whose reply was lost may have been made, so nothing is sent twice.
		MaxRetries:               -1,
		DialTimeout:              dialTimeout,
		DialerRetries:            1,
		ReadTimeout:              replyTimeout,
		WriteTimeout:             replyTimeout,
		PoolTimeout:              replyTimeout,
		PoolSize:                 poolSize,
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	o.Password, _ = u.User.Password()
	port := "6379"
	if o.MasterName != "" {
		port = "26379"
	}
	o.Addrs = append([]string{net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))}, query["addr"]...)
	if u.Scheme == "rediss" {
		o.TLSConfig, err = tlsConfig(query)
	}
	return o, err
}

// tlsConfig names no server, so each is verified against the host that it is dialled at.
func tlsConfig(query url.Values) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	path := query.Get("ca_file")
	if path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("read the store's ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		added := config.RootCAs.AppendCertsFromPEM(pem)
		if !added {
			return nil, fmt.Errorf("the store's ca_file %s holds no certificate in PEM form", path)
		}
	}
	if query.Has("cert_file") || query.Has("key_file") {
		certificate, err := tls.LoadX509KeyPair(query.Get("cert_file"), query.Get("key_file"))
		if err != nil {
			return nil, fmt.Errorf("read the store's cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
