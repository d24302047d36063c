package auth

import (
	"context"
	"time"
)

const catchUpTimeout = time.Second

// A catchUp brings the users and grants in memory up to date with the store. It runs before a token, a link or a
// session is refused: another replica may have issued it a moment ago, and a client that is told 401
// throws its tokens away.
type catchUp struct {
	users  *userTable
	grants *grantTable
}

// run returns once memory shows every write that was made before the call. Callers that arrive
// during one read of the store share the next, so a flood of bad tokens makes few reads.
func (c *catchUp) run() {
	ctx, cancel := context.WithTimeout(context.Background(), catchUpTimeout)
	defer cancel()
	// If the store does not answer, the refusal stands.
	_ = c.users.CatchUp(ctx)
	_ = c.grants.CatchUp(ctx)
}
