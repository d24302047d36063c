package api

import (
	"io"
	"net/http"
)

// stream has write produce the reply's body, which stops if the caller's access ends meanwhile. It returns an error only
// if nothing was written. After that, a failure breaks the connection, so that it does not look like the end.
func (a *API) stream(w http.ResponseWriter, r request, write func(io.Writer) error) error {
	out := &trackingWriter{Writer: a.auth.Callers.WhileCurrent(r.caller, w)}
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

// A trackingWriter notes whether anything has been written, and so whether the status has been sent.
type trackingWriter struct {
	io.Writer
	written bool
}

func (w *trackingWriter) Write(p []byte) (int, error) {
	w.written = true
	return w.Writer.Write(p)
}
