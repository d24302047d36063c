package postgres

import (
	"os"
	"path/filepath"
)

// Files returns the files that a connection to an address may read: those that let someone in,
// and those that say whom to trust. Some of the paths may be empty.
func Files(address string) (secret, public []string) {
	parameters := parametersOf(address)
	home, _ := os.UserHomeDir()
	// A file is named by a parameter or a variable, or else has a usual place (PostgreSQL manual, "Parameter Key Words").
	places := func(parameter, variable, inHome string) []string {
		paths := append([]string{os.Getenv(variable)}, parameters[parameter]...)
		usual := filepath.Join(home, inHome)
		if _, err := os.Lstat(usual); err == nil {
			paths = append(paths, usual)
		}
		return paths
	}
	secret = append(secret, places("passfile", "PGPASSFILE", ".pgpass")...)
	secret = append(secret, places("servicefile", "PGSERVICEFILE", ".pg_service.conf")...)
	secret = append(secret, places("sslkey", "PGSSLKEY", ".postgresql/postgresql.key")...)
	public = append(public, places("sslcert", "PGSSLCERT", ".postgresql/postgresql.crt")...)
	public = append(public, places("sslrootcert", "PGSSLROOTCERT", ".postgresql/root.crt")...)
	return secret, public
}
