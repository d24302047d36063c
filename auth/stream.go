package auth

import (
	"io"

	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// WhileCurrent returns a writer to w that fails once c's token is revoked or its person is
// shut out. A long download goes through it, since its reader decides how long it lasts.
func (s *Service) WhileCurrent(c *policy.Caller, w io.Writer) io.Writer {
	return &currentWriter{service: s, caller: c, to: w}
}

type currentWriter struct {
	service *Service
	caller  *policy.Caller
	to      io.Writer
}

func (w *currentWriter) Write(p []byte) (int, error) {
	now, ok := w.service.Current(w.caller)
	if !ok || now.Epoch != w.caller.Epoch {
		return 0, errkind.Errorf(errkind.ErrUnauthenticated, "your access ended during the download: sign in again, or use another token")
	}
	return w.to.Write(p)
}
