package httperr

import (
	"errors"
	"fmt"
	"testing"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/internal/store"
)

func TestEachKindHasItsStatusAndCode(t *testing.T) {
	for kind, want := range map[error]string{
		errkind.ErrInvalid:         "400 invalid_request",
		query.ErrBadCursor:         "400 invalid_request",
		errkind.ErrUnauthenticated: "401 unauthenticated",
		errkind.ErrForbidden:       "403 forbidden",
		errkind.ErrNotFound:        "404 not_found",
		errkind.ErrWrongMethod:     "405 method_not_allowed",
		errkind.ErrConflict:        "409 conflict",
		errkind.ErrTooLarge:        "413 too_large",
		memory.ErrTooLarge:         "413 too_large",
		errkind.ErrThrottled:       "429 rate_limited",
		audit.ErrAllowance:         "429 rate_limited",
		memory.ErrCallerBusy:       "429 rate_limited",
		query.ErrDamaged:           "500 audit_damaged",
		errkind.ErrUnavailable:     "503 unavailable",
		memory.ErrOverloaded:       "503 unavailable",
	} {
		answer := Of(errkind.Errorf(kind, "words for the caller"))
		if fmt.Sprint(answer.Status, " ", answer.Code) != want || answer.Message != "words for the caller" {
			t.Errorf("%v: got %+v, want %s with the error's text", kind, answer, want)
		}
	}
}

func TestInternalDetailIsNotShown(t *testing.T) {
	for err, want := range map[error]Answer{
		errors.New("open /data/key"):                    {Status: 500, Code: "internal"},
		store.ErrNotFound:                               {Status: 500, Code: "internal"},
		fmt.Errorf("%w: write /data/db", store.ErrFull): {Status: 503, Code: "unavailable", Message: store.ErrFull.Error()},
	} {
		if got := Of(err); got != want {
			t.Errorf("%v: got %+v, want %+v", err, got, want)
		}
	}
}
