package scale

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// BenchmarkSpecs imports GitHub's OpenAPI spec, and one ten times its size. Run it with -benchtime 1x.
func BenchmarkSpecs(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("it reads the gateway's CPU time and memory from /proc")
	}
	const operations = 1234
	github, err := os.ReadFile(
		filepath.Join(testenv.Root(), "conformance/node/node_modules/@octokit/openapi/generated/api.github.com.json"),
	)
	if err != nil {
		testenv.Missing(b, "@octokit/openapi")
	}
	for b.Loop() {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprint(table, "\nspec\tlaunch to every action\tms\tCPU ms\tpeak MB\tMB afterwards\n")
		for _, times := range []int{1, 10} {
			spec := multiplied(github, times)
			g := harness.Start(b, "connectors: []")
			token := g.Owner().Token()
			g.Stop()
			g.WriteFile("spec.json", spec)
			g.WriteFile(
				"gatehouse.yaml",
				"limits: [{per: caller, rate: 1000000/m}]\nconnectors: [{slug: github, provider: openapi, spec: spec.json, base_url: 'http://127.0.0.1:1'}]",
			)
			g.Flags = []string{"--max-spec", "256MiB"}
			for _, life := range []string{"first start", "restart"} {
				began := time.Now()
				client := g.Start().Raw(token, gatewaytest.Modern)
				g.Until("every action is there", func() bool { return reachable(b, client) == times*operations })
				wall := milliseconds(time.Since(began))
				cpu := milliseconds(g.CPU())
				g.Run("connectors", "sync", "github") // a restart imports again in the background
				time.Sleep(2 * time.Second)
				fmt.Fprintf(
					table,
					"%.0f MB, %d operations\t%s\t%.0f\t%.0f\t%.0f\t%.0f\n",
					float64(len(spec))/1e6,
					times*operations,
					life,
					wall,
					cpu,
					memory(b, g, "VmHWM"),
					memory(b, g, "VmRSS"),
				)
				g.Stop()
			}
		}
		table.Flush()
	}
}

// multiplied returns a spec with that many copies of the paths and of all else, which share nothing.
func multiplied(spec []byte, times int) string {
	root := rawjson.Fields(spec)
	var paths, copies rawjson.Object
	for i := 1; i < times; i++ {
		name := fmt.Sprint("x-copy", i)
		renamed := strings.NewReplacer(`"#/components/`, `"#/`+name+`/components/`, `"operationId": "`, `"operationId": "`+name+"/")
		own := rawjson.Fields([]byte(renamed.Replace(string(spec))))
		for _, path := range own.Object("paths") {
			paths = append(paths, rawjson.Member{Name: "/" + name + path.Name, Value: path.Value})
		}
		copies = append(copies, rawjson.Member{Name: name, Value: own.Without("paths").JSON()})
	}
	return string(append(root.With("paths", append(root.Object("paths"), paths...).JSON()), copies...).JSON())
}
