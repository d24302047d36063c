package sandbox

import (
	"strings"
	"testing"
)

const profileStart = `(version 1)
(allow default)
(deny signal process-info* mach-priv-task-port)
(allow signal process-info* mach-priv-task-port (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
`

const profileProtection = `(deny file-read-data
  (subpath "/Users/ann/data"))
(deny file-write* file-link
  (subpath "/Users/ann/data")
  (subpath "/Users/ann/a \"b\\\") (allow default)"))
(deny file-write-unlink file-write-create
  (literal "/Users")
  (literal "/Users/ann"))
(allow file-read-data file-write* file-link
  (subpath "/private/var/tmp/own"))
`

func TestTheMacOSProfileDeniesProtectedPathsAfterItGrantsNamedOnes(t *testing.T) {
	usual := plan{
		protection: &protection{
			secret:   []string{"/Users/ann/data"},
			readOnly: []string{`/Users/ann/a "b\") (allow default)`},
			steps:    []string{"/Users", "/Users/ann"},
		},
		own: []string{"/private/var/tmp/own"},
	}
	if got := seatbeltProfile(&usual); got != profileStart+profileProtection {
		t.Errorf("the default profile is:\n%s", got)
	}

	narrowed := usual
	narrowed.confined = true
	narrowed.write = []string{"/Users/ann"}
	narrowed.noNetwork = true
	want := strings.Join([]string{profileStart, `(deny file-read-data file-write*)
(allow file-read-data
  (literal "/"))
(allow file-read-data file-write*
  (subpath "/Users/ann")
  (subpath "/dev/fd"))
`, profileProtection, `(deny network*)
(allow network*
  (subpath "/private/var/tmp/own"))
`}, "")
	if got := seatbeltProfile(&narrowed); got != want {
		t.Errorf("the narrowed profile is:\n%s", got)
	}
}
