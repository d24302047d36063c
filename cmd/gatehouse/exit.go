package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
)

// The exit codes. docs/reference/cli.md lists them, and scripts rely on them.
const (
	exitFailed = 1 + iota
	exitUsage
	exitUnreachable
	exitNotFound
	exitDenied
	exitHeld
	exitUnknown
	exitNeedsAccount
	exitTryLater
)

// An exitError is an error that ends the program with a code of its own.
type exitError struct {
	code int
	error
}

func (e *exitError) Unwrap() error { return e.error }

func exit(code int, format string, args ...any) error {
	return &exitError{code, fmt.Errorf(format, args...)}
}

// codeOf gives exitUsage to an error that came before any command ran, such as an unknown flag.
func codeOf(err error) int {
	if coded, ok := errors.AsType[*exitError](err); ok {
		return coded.code
	}
	return exitUsage
}

// setDefaultExitCodes gives exitFailed to each error of these commands that has no code of its own.
func setDefaultExitCodes(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			err := run(cmd, args)
			if _, coded := errors.AsType[*exitError](err); err == nil || coded {
				return err
			}
			return &exitError{exitFailed, err}
		}
	}
	for _, below := range cmd.Commands() {
		setDefaultExitCodes(below)
	}
}

// codeForStatus is the exit code for a refusal from the API.
func codeForStatus(status int) int {
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return exitUsage
	case http.StatusUnauthorized:
		return exitUnreachable
	case http.StatusNotFound:
		return exitNotFound
	case http.StatusForbidden:
		return exitDenied
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return exitTryLater
	}
	return exitFailed
}
