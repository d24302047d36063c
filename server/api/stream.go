package api

import (
	"io"
	"net/http"
)

// stream lets write answer, and makes sure that a failure midway does not look like an end.
// The answer fails if the caller's access ends meanwhile.
func (a *API) stream(w http.ResponseWriter, r request, write func(io.Writer) error) error {
	out := &watchedWriter{Writer: a.auth.Callers.WhileCurrent(r.caller, w)}
	err := write(out)
	if err == nil || !out.written {
		return err
	}
	// The status has gone out. Breaking the connection tells the client, and the
	// last line tells whoever reads the file, or reads through a proxy that hides the break.
	_, body := a.failure(r.Request, err)
	writeLine(w, body)
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

type watchedWriter struct {
	io.Writer
	written bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.written = true
	return w.Writer.Write(p)
}
