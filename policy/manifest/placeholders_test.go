package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPlaceholderInEnvCannotSteerTheProcess(t *testing.T) {
	for env, refused := range map[string]bool{
		`NODE_OPTIONS: "${PW}"`:                     true,
		`LD_PRELOAD: "lib${PW}"`:                    true,
		`HTTPS_PROXY: "http://${PW}:3128"`:          true,
		`HTTPS_PROXY: "http://ann:${PW}@proxy"`:     false,
		`NODE_OPTIONS: "${OTHER}"`:                  false,
		`DATABASE_URL: "postgres://a:${PW}@db/app"`: false,
		`DSN: "host=db password=${PW} dbname=app"`:  false,
		`PGPASSWORD: "${PW}"`:                       false,
	} {
		path := filepath.Join(t.TempDir(), FileName)
		text := "connectors: [{slug: db, provider: mcp, transport: stdio, command: db, " +
			"auth: {type: api_key, name: PW}, env: {" + env + "}}]"
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(path)
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), "may not fill it; remove ${PW}") {
			t.Errorf("%s: %v", env, err)
		}
	}
}
