package web

import (
	"context"
	"encoding/base64"
	"errors"
	"html/template"
	"maps"
	"net/http"
	"path/filepath"

	"gatehouse/internal/audit"
	"gatehouse/policy/manifest"
)

type draftView struct {
	Why, File, Diff, Back string
	Patch                 template.URL
}

// saveDraft saves an admin's change to the manifest, records it with the detail, puts
// it in force and redirects to back. Where the file cannot be written, it shows the diff to commit.
func (p *Pages) saveDraft(v *visit, d *manifest.Draft, detail map[string]string, back string) error {
	return p.saveDraftThen(v, d, detail, back, func() error { return v.redirect(back) })
}

// saveDraftThen is saveDraft with another answer for when the change is in force.
func (p *Pages) saveDraftThen(v *visit, d *manifest.Draft, detail map[string]string, back string, then func() error) error {
	admin := v.session.Person
	m, err := p.opts.Broker.Open(admin, d.Manifest.Project)
	switch {
	case err != nil:
		return err
	case !m.Access.IsAdmin(admin):
		return &problem{http.StatusForbidden, "only an admin of the project can change its manifest"}
	case d.Diff() == "":
		return v.redirect(back)
	case p.opts.SharedManifest:
		return p.showDraft(v, d, "other replicas have their own copies of it", back)
	}
	if err := d.Save(); errors.Is(err, manifest.ErrChanged) {
		return &problem{http.StatusConflict, err.Error()}
	} else if err != nil {
		return p.showDraft(v, d, err.Error(), back)
	}
	record := map[string]string{"manifest_before": m.Hash, "manifest": d.Manifest.Hash}
	maps.Copy(record, detail)
	recordErr := p.opts.Audit.Event(audit.Event{Kind: "manifest_edited", Project: m.Project, Actor: admin.Name(), Detail: record})
	if err := p.opts.Load(context.WithoutCancel(v.r.Context()), d.Manifest); err != nil {
		p.opts.Log.Error().Err(errors.Join(err, recordErr)).Msg("an edit in the console was saved, and could not be put in force")
		return &problem{http.StatusConflict, "the change was saved to the file, but is not in force: " +
			"the server's log says why it was refused"}
	}
	if recordErr != nil {
		p.opts.Log.Error().Err(recordErr).Msg("an edit in the console was not recorded")
		return &problem{http.StatusServiceUnavailable, "the change is saved and in force, " +
			"but could not be written to the audit log"}
	}
	return then()
}

func (p *Pages) showDraft(v *visit, d *manifest.Draft, why, back string) error {
	patch := template.URL(
		"data:text/plain;base64," + base64.StdEncoding.EncodeToString([]byte(d.Diff())),
	) //nolint:gosec // plain text, encoded
	p.render(
		v,
		http.StatusOK,
		"draft",
		draftView{Why: sentence(why), File: filepath.Base(d.Path), Diff: d.Diff(), Back: back, Patch: patch},
	)
	return nil
}
