package web

import (
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"path/filepath"

	"gatehouse/broker/admin"
)

type draftView struct {
	Why, File, Diff, Back string
	Patch                 template.URL
}

// answerEdit answers a form that edited the manifest, given the editor's error. It redirects to back if the edit was saved.
// Where the file cannot be written, it shows the diff to commit. It returns any other error as it is.
func (p *Pages) answerEdit(v *visit, editErr error, back string) error {
	if editErr == nil {
		return v.redirect(back)
	}
	unsaved, ok := errors.AsType[*admin.UnsavedError](editErr)
	if !ok {
		return editErr
	}
	diff := unsaved.Draft.Diff()
	encoded := base64.StdEncoding.EncodeToString([]byte(diff))
	p.render(v, http.StatusOK, "draft", draftView{
		Why:   sentence(unsaved.Why),
		File:  filepath.Base(unsaved.Draft.Path),
		Diff:  diff,
		Back:  back,
		Patch: template.URL("data:text/plain;base64," + encoded), //nolint:gosec // It is plain text, and encoded.
	})
	return nil
}
