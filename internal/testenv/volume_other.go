//go:build !linux

package testenv

import "errors"

func mountTmpfs(string, int) (unmount func() error, _ error) { return nil, errors.ErrUnsupported }
