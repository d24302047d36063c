package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gatehouse/broker/account"
)

// readText reads UTF-8, or whatever a byte order mark announces.
func readText(r io.Reader) ([]byte, error) {
	return io.ReadAll(transform.NewReader(r, unicode.BOMOverride(encoding.UTF8Validator)))
}

// readSecret reads standard input to its end, or on a terminal one line, unseen.
func readSecret(cmd *cobra.Command, slug string) (string, error) {
	// Enough for the server to see that a secret is too long.
	read := func() ([]byte, error) { return readText(io.LimitReader(cmd.InOrStdin(), 4*account.MaxSecret)) }
	if fd, ok := terminalOf(cmd.InOrStdin()); ok {
		before, err := term.GetState(fd)
		if err != nil {
			return "", fmt.Errorf("cannot hide what you type (%w); pipe the secret in", err)
		}
		cmd.PrintErrf("Credential for %s (hidden): ", slug)
		defer cmd.PrintErrln()
		defer func() { _ = term.Restore(fd, before) }() // for an interrupted read
		read = func() ([]byte, error) { return readHidden(cmd, fd) }
	}
	var secret []byte
	done := make(chan error, 1)
	go func() {
		var err error
		secret, err = read()
		done <- err
	}()
	select {
	case <-cmd.Context().Done():
		return "", errors.New("interrupted; nothing was stored")
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("the credential cannot be read (%w); give it as UTF-8 text", err)
		}
		return string(secret), nil
	}
}

// readHidden reads one line. Pasted PEM or JSON goes on to an empty line, so that the rest of it does not reach the shell.
func readHidden(cmd *cobra.Command, fd int) ([]byte, error) {
	secret, err := term.ReadPassword(fd)
	hasMoreLines := bytes.HasPrefix(secret, []byte("-----BEGIN")) || string(bytes.TrimSpace(secret)) == "{"
	if err != nil || !hasMoreLines {
		return secret, err
	}
	cmd.PrintErr("\nEnd it with an empty line: ")
	for {
		line, err := term.ReadPassword(fd)
		if err != nil || len(line) == 0 {
			return secret, err
		}
		secret = append(append(secret, '\n'), line...)
	}
}

// terminalOf returns a stream's file descriptor if it is a terminal.
func terminalOf(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, term.IsTerminal(fd)
}
