//go:build !linux

package harness

import "errors"

func mountTmpfs(string, int) (unmount func() error, _ error) { return nil, errors.ErrUnsupported }
