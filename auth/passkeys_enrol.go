package auth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"gatehouse/auth/internal/secrets"
	"gatehouse/auth/passkey"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// This file adds and removes passkeys. A first one takes a link (passkeys_link.go), and anything else an existing passkey.

const (
	maxPasskeys = 10
	// MaxPasskeyName is the most characters in a passkey's name.
	MaxPasskeyName = 60
)

// A NewPasskey is a person's request to add a passkey, as far as their browser has filled it in.
type NewPasskey struct {
	Name string
	// LinkToken is from the link for a first passkey. It is "" for a further one.
	LinkToken string
	// Created is the browser's answer to the prompt that makes the passkey.
	Created string
	// Answer is its answer to the prompt in which an existing passkey confirms the new one.
	Answer string
}

// subject covers the new public key, so that a confirmation cannot be lent to another passkey.
func (n NewPasskey) subject() string { return "add the passkey " + secrets.Hash(n.Created) }

func removalSubject(id string) string { return "remove the passkey " + id }

// PromptToAdd returns the next prompt that adding a passkey takes, or nil if Add can now be called.
func (p *Passkeys) PromptToAdd(ctx context.Context, person *policy.Caller, n NewPasskey) (*PasskeyPrompt, error) {
	holder, err := p.checkMayAdd(ctx, person, n)
	switch {
	case err != nil:
		return nil, err
	case n.Created == "":
		options, err := p.party.CreationOptions(ctx, holder)
		return &PasskeyPrompt{Origin: p.party.Origin(), Create: options}, err
	case n.LinkToken == "" && n.Answer == "":
		return p.Prompt(ctx, person, n.subject())
	}
	return nil, nil
}

// checkMayAdd refuses what it can before the browser makes a passkey that would then be of no use.
func (p *Passkeys) checkMayAdd(ctx context.Context, person *policy.Caller, n NewPasskey) (passkey.Holder, error) {
	if !utf8.ValidString(n.Name) || utf8.RuneCountInString(n.Name) > MaxPasskeyName {
		return passkey.Holder{}, errkind.Errorf(errkind.ErrInvalid, "a passkey's name is text of at most %d characters", MaxPasskeyName)
	}
	if n.LinkToken != "" {
		holder, err := p.holder(ctx, person)
		if err != nil {
			return holder, err
		}
		return holder, p.CheckLink(ctx, person, n.LinkToken)
	}
	holder, err := p.holderWithPasskey(ctx, person)
	if err == nil && len(holder.Credentials) >= maxPasskeys {
		err = errTooManyPasskeys
	}
	return holder, err
}

var errTooManyPasskeys = errkind.Errorf(errkind.ErrInvalid, "you have %d passkeys, which is the limit: remove one first", maxPasskeys)

// Add gives a person the passkey that their browser has made.
func (p *Passkeys) Add(ctx context.Context, person *policy.Caller, n NewPasskey) error {
	holder, err := p.checkMayAdd(ctx, person, n)
	if err != nil {
		return err
	}
	if n.Created == "" {
		return errNoPasskeyAnswer
	}
	credential, err := p.party.Create(ctx, holder, n.Created)
	if err != nil {
		return explainRefusal(err)
	}
	var linkBy, confirmedWith string
	if n.LinkToken != "" {
		linkBy, err = p.spendLink(ctx, person, n.LinkToken)
	} else {
		confirmedWith, err = p.Verify(ctx, person, n.subject(), n.Answer)
	}
	if err != nil {
		return err
	}

	added := storedPasskey{
		ID: "pk_" + secrets.NewID(), Name: cmp.Or(strings.TrimSpace(n.Name), "Passkey"), Added: time.Now().UTC(), Credential: credential,
	}
	u, err := p.users.change(ctx, person.User, func(u *user) error {
		isSame := func(k storedPasskey) bool { return bytes.Equal(k.Credential.ID, credential.ID) }
		switch {
		case u.Epoch != person.Epoch:
			return errPasskeyGone
		case n.LinkToken != "" && len(p.working(u)) > 0:
			return errDeadPasskeyLink
		case n.LinkToken == "" && u.passkeyIndex(confirmedWith) < 0:
			return errPasskeyGone
		case slices.ContainsFunc(u.Passkeys, isSame):
			return errkind.Errorf(errkind.ErrConflict, "you have that passkey already")
		case len(p.working(u)) >= maxPasskeys:
			return errTooManyPasskeys
		}
		u.Passkeys = append(u.Passkeys, added)
		return nil
	})
	if err != nil {
		return err
	}
	return p.users.recordPasskey("passkey_added", person, u, map[string]string{
		"passkey": added.ID, "name": added.Name, "link_by": linkBy, "confirmed_with": confirmedWith,
	})
}

// PromptToRemove returns the prompt whose answer Remove takes.
func (p *Passkeys) PromptToRemove(ctx context.Context, person *policy.Caller, id string) (*PasskeyPrompt, error) {
	return p.Prompt(ctx, person, removalSubject(id))
}

// Remove ends one of a person's passkeys. Any of them can confirm that, so one that is lost can be removed with another.
func (p *Passkeys) Remove(ctx context.Context, person *policy.Caller, id, answer string) error {
	confirmedWith, err := p.Verify(ctx, person, removalSubject(id), answer)
	if err != nil {
		return err
	}
	var name string
	u, err := p.users.change(ctx, person.User, func(u *user) error {
		i := u.passkeyIndex(id)
		if i < 0 {
			return errkind.Errorf(errkind.ErrNotFound, "you have no such passkey: it may have been removed already")
		}
		name = u.Passkeys[i].Name
		u.Passkeys = slices.Delete(u.Passkeys, i, i+1)
		return nil
	})
	if err != nil {
		return err
	}
	return p.users.recordPasskey(
		"passkey_removed",
		person,
		u,
		map[string]string{"passkey": id, "name": name, "confirmed_with": confirmedWith},
	)
}

// recordPasskey writes to the audit log that by did something about u's passkeys. It leaves out the details that are "".
func (t *userTable) recordPasskey(kind string, by *policy.Caller, u *user, detail map[string]string) error {
	maps.DeleteFunc(detail, func(_, value string) bool { return value == "" })
	detail["user"] = u.ID
	detail["email"] = u.Email
	return record(t.audit, audit.Event{Kind: kind, Actor: by.Name(), Detail: detail})
}

// recordLostPasskeys writes to the audit log that u lost some passkeys to another change, which reason names.
func (t *userTable) recordLostPasskeys(by *policy.Caller, u *user, lost []storedPasskey, reason string) error {
	var errs []error
	for _, k := range lost {
		errs = append(errs, t.recordPasskey("passkey_removed", by, u, map[string]string{"passkey": k.ID, "name": k.Name, "reason": reason}))
	}
	return errors.Join(errs...)
}
