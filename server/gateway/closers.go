package gateway

import (
	"context"
	"errors"
	"slices"
)

// closers undo the steps of a start, last first.
type closers []func(context.Context) error

// addGraceful adds a step that waits for work in progress, until its context ends.
func (c *closers) addGraceful(undo func(context.Context) error) { *c = append(*c, undo) }

func (c *closers) addFallible(undo func() error) {
	c.addGraceful(func(context.Context) error { return undo() })
}

func (c *closers) add(undo func()) {
	c.addFallible(func() error {
		undo()
		return nil
	})
}

// close runs every step, even after one has failed. The steps share drainTime.
func (c *closers) close() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	for _, undo := range slices.Backward(*c) {
		err = errors.Join(err, undo(ctx))
	}
	*c = nil
	return err
}
