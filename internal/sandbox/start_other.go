//go:build !linux && !darwin

package sandbox

import (
	"errors"
	"runtime"
)

// Supported says what this system can enforce.
func Supported() Support { return Support{Missing: "Gatehouse has no sandbox for " + runtime.GOOS} }

func (*Process) startPlanned(*plan) error { return errors.ErrUnsupported }
