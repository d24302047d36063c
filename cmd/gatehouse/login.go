package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"golang.org/x/oauth2"

	"gatehouse/auth/oauthserver"
	"gatehouse/internal/weburl"
)

const loginTimeout = 10 * time.Minute

func newLoginCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "login URL",
		Short: "Sign in to a server, so that commands reach it from this machine",
		Long: "Login has you sign in with a browser on this machine. Commands then go to that server as you,\n" +
			"until `gatehouse logout`, unless they are given --data or --server.\n\n" +
			"A script, or a machine with no browser, sets GATEHOUSE_SERVER and GATEHOUSE_TOKEN instead.",
		Example: "  gatehouse login https://gatehouse.example.com",
		Args:    requireArgs("URL"),
		RunE:    logIn,
	}
}

func newLogoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "End the login, here and on its server, and cancel its held calls",
		Args:  cobra.NoArgs,
		RunE:  logOut,
	}
}

func logIn(cmd *cobra.Command, args []string) error {
	server, err := serverOrigin(args[0])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(
		cmd.Context(),
		loginTimeout,
		errors.New("nobody finished signing in within 10 minutes; run the command again"),
	)
	defer cancel()
	issuer, err := issuerOf(ctx, server)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("listening for the browser's answer: %w", err)
	}
	config := oauthClient(server)
	state := rand.Text()
	verifier := oauth2.GenerateVerifier()
	// The browser goes to the public address, where its cookies are.
	config.Endpoint.AuthURL = issuer + oauthserver.AuthorizePath
	config.RedirectURL = "http://" + listener.Addr().String() + oauthserver.CommandLinePath
	link := config.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier))
	terminal := &output{cmd: cmd}
	terminal.remark("Sign in with a browser on this machine:")
	terminal.remark("%s", link)
	go terminal.browse(link) // some openers return only when the browser closes
	answer, err := awaitAnswer(ctx, listener, state)
	switch {
	case err != nil:
		return err
	case answer.Has("error"):
		return fmt.Errorf("you are not logged in: %.200s", answer.Get("error_description"))
	case answer.Get("iss") != issuer:
		return fmt.Errorf("the answer did not come from %s; run the command again", issuer)
	}
	token, err := config.Exchange(oauthContext(ctx), answer.Get("code"), oauth2.VerifierOption(verifier))
	if err != nil {
		return fmt.Errorf("the server gave no token (%w); run the command again", err)
	}
	old, _ := readLogin() // one that cannot be read is simply replaced
	if err := newLogin(server, token).save(); err != nil {
		return err
	}
	return printText(cmd.OutOrStdout(), func(w *textWriter) {
		if old != nil && old.revoke(ctx) != nil {
			w.line("Your earlier login could not be ended on its server; revoke it at %s/me/tokens.", old.Server)
		}
		w.line("Logged in to %s. Commands go there until `gatehouse logout`.", server)
	})
}

// serverMetadata is the part of RFC 8414's document that commands read. Its issuer is the server's public URL.
type serverMetadata struct {
	Issuer string `json:"issuer"`
	Token  string `json:"token_endpoint"`
}

// issuerOf returns the public address of the server, and so checks that it is one.
func issuerOf(ctx context.Context, server string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server+oauthserver.MetadataPath, nil)
	if err != nil {
		return "", err
	}
	reply, err := loginClient().Do(req)
	if err != nil {
		return "", fmt.Errorf("the server at %s does not answer (%w); check the address", server, err)
	}
	defer reply.Body.Close()
	var metadata serverMetadata
	err = json.UnmarshalRead(io.LimitReader(reply.Body, 1<<20), &metadata)
	origin, _ := serverOrigin(metadata.Issuer)
	switch {
	case err != nil || origin == "":
		return "", fmt.Errorf("what answers at %s (HTTP %d) is not a Gatehouse; give its public URL", server, reply.StatusCode)
	case canonicalOrigin(origin) != canonicalOrigin(server):
		// Otherwise one server could name another, and be handed the code that a person got there.
		return "", fmt.Errorf(
			"what answers at %s calls itself %.200q; if that is the server that you mean, log in to that address",
			server,
			origin,
		)
	}
	return metadata.Issuer, nil
}

// canonicalOrigin gives the loopback names of an origin one form.
func canonicalOrigin(origin string) string {
	if u, err := url.Parse(origin); err == nil && weburl.IsLocalhost(u.Hostname()) {
		return u.Scheme + "://localhost:" + u.Port()
	}
	return origin
}

// awaitAnswer serves the redirect until a browser brings the answer to this login.
func awaitAnswer(ctx context.Context, listener net.Listener, state string) (url.Values, error) {
	answers := make(chan url.Values, 1)
	callback := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the answer that `gatehouse login` is waiting for.", http.StatusNotFound)
			return
		}
		_, _ = io.WriteString(w, "You can close this tab and go back to your terminal.\n")
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = callback.Serve(listener) }() // it ends at Shutdown
	defer func() {
		// Browsers open spare connections, which would hold this up.
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = callback.Shutdown(brief)
	}()
	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func logOut(cmd *cobra.Command, _ []string) error {
	saved, err := readLogin()
	if err != nil {
		return err
	}
	if saved == nil {
		return printText(cmd.OutOrStdout(), func(w *textWriter) { w.line("You are not logged in.") })
	}
	if err := forgetLogin(); err != nil {
		return err
	}
	if err := saved.revoke(cmd.Context()); err != nil {
		return fmt.Errorf(
			"the login is gone from this machine, but its server was not told (%w); revoke it at %s/me/tokens",
			err,
			saved.Server,
		)
	}
	return printText(cmd.OutOrStdout(), func(w *textWriter) { w.line("Logged out of %s.", saved.Server) })
}
