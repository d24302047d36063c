package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"gatehouse/internal/weburl"
	"gatehouse/server/gateway"
)

// A route is the server that a command talks to, and its token there.
type route struct {
	gateway.Contact
	// mend says what to do if the server refuses the token. It is "" for the data folder's own server.
	mend string
}

// local reports whether it leads to the data folder's own server.
func (r route) local() bool { return r.mend == "" }

// route chooses, in this order: --server, with GATEHOUSE_TOKEN or else the login
// made there; --data; the login; the default data folder.
func (r *remote) route() (_ route, err error) {
	if r.fixedRoute != nil {
		return *r.fixedRoute, nil
	}
	server := r.server
	token := strings.TrimSpace(os.Getenv("GATEHOUSE_TOKEN"))
	if server != "" {
		if server, err = serverOrigin(server); err != nil {
			return route{}, fmt.Errorf("--server: %w", err)
		}
	}
	switch {
	case token != "" && server == "":
		// Ignoring it would run the command as someone else.
		return route{}, errors.New("GATEHOUSE_TOKEN is set, but no server; set GATEHOUSE_SERVER too, or unset it")
	case token != "":
		return route{
			Contact: gateway.Contact{URL: server, Token: token},
			mend:    "set GATEHOUSE_TOKEN to a token from `gatehouse tokens create --audience api`",
		}, nil
	}
	var saved *login
	if server != "" || *r.data == "" {
		if saved, err = readLogin(); err != nil {
			return route{}, err
		}
	}
	switch {
	case server != "" && (saved == nil || saved.Server != server):
		return route{}, fmt.Errorf("you are not logged in to %s; run `gatehouse login %[1]s`, or set GATEHOUSE_TOKEN", server)
	case saved == nil:
		local, err := readContact(*r.data)
		return route{Contact: local}, err
	}
	token, err = saved.accessToken(r.cmd.Context())
	return route{
		Contact: gateway.Contact{URL: saved.Server, Token: token},
		mend:    fmt.Sprintf("run `gatehouse login %s`", saved.Server),
	}, err
}

// serverOrigin reads a server's address, which may be pasted with a path such as /v1/mcp.
func serverOrigin(address string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("write the server's address like https://gatehouse.example.com")
	}
	return weburl.Origin(u), nil
}

var errNoServer = errors.New("no server is running")

func readContact(dataDir string) (c gateway.Contact, err error) {
	if dataDir, err = gateway.DataFolder(dataDir); err != nil {
		return c, err
	}
	c, err = gateway.ReadContact(dataDir)
	if errors.Is(err, fs.ErrNotExist) {
		return c, fmt.Errorf(
			"%w on the data folder %s: start one with `gatehouse serve`, name its folder with --data, or reach one elsewhere with `gatehouse login URL`",
			errNoServer,
			dataDir,
		)
	}
	return c, err
}
