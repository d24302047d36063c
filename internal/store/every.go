package store

import (
	"context"
	"time"
)

// Every runs a backend's upkeep until ctx ends. What fails is tried again the next time.
func Every(ctx context.Context, period time.Duration, f func(context.Context) error) {
	tick := time.Tick(period)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			_ = f(ctx)
		}
	}
}
