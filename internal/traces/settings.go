package traces

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
)

// This file reads the variables of the OpenTelemetry specification's "OpenTelemetry Protocol Exporter" page.
// The exporter could read them itself, but it passes over a mistake. Here a mistake stops the server from starting.

// setting reads an exporter's variable. The one for traces comes before the one for every signal.
func setting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// collectorURL returns where spans go, or nil if the variables ask for no export.
func collectorURL() (*url.URL, error) {
	kind := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	protocol := setting("PROTOCOL")
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), kind == "none", kind == "" && setting("ENDPOINT") == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, but must be otlp or none", kind)
	case protocol != "" && !strings.EqualFold(protocol, "http/protobuf"):
		return nil, fmt.Errorf("traces cannot be sent as %q: set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, "+
			"and name the collector's HTTP port (usually 4318)", protocol)
	}
	base := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), "http://localhost:4318")
	address := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), strings.TrimSuffix(base, "/")+"/v1/traces")
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT (or _TRACES_ENDPOINT) must be a URL, such as http://collector:4318")
	}
	return u, nil
}

// collectorHeaders returns the headers that are sent with each batch. They often hold a key.
func collectorHeaders() (map[string]string, error) {
	headers := map[string]string{}
	for pair := range strings.FieldsFuncSeq(setting("HEADERS"), func(r rune) bool { return r == ',' }) {
		name, encoded, paired := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !paired || err != nil {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS (or _TRACES_HEADERS) must be like name=value,name=value, " +
				"with values percent-encoded")
		}
		headers[strings.TrimSpace(name)] = value
	}
	return headers, nil
}
