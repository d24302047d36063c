package catalogue_test

import (
	"net/http"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func toolList(raw *gatewaytest.Raw) string {
	return string(raw.Send(raw.Request("tools/list", "", "")).Result)
}

// offerByKey makes a downstream answer tools/list by the bearer token, and each call with an empty result.
func offerByKey(d *gatewaytest.Downstream, lists map[string][]string) {
	gatewaytest.Offer(d).On("tools/list", func(e *gatewaytest.Exchange) {
		tools, known := lists[strings.TrimPrefix(e.Header.Get("Authorization"), "Bearer ")]
		if !known {
			e.Writer.WriteHeader(http.StatusUnauthorized)
			return
		}
		e.Reply("result", `{"tools":[`+strings.Join(tools, ",")+`]}`)
	})
}
