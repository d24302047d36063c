package gateway

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

func TestARepeatedFaultCannotFillTheServersLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		log := zerolog.New(maskedLog{&out}).Hook(newLogLimit())
		for range 100 {
			log.Error().Str("quoted", strings.Repeat("a client's words ", 1000)).Msg("it failed")
		}
		log.Warn().Msg("something else")
		if lines := strings.Count(out.String(), "\n"); lines != linesPerMinute+1 || out.Len() > lines*(maxLogText+100) {
			t.Errorf("%d lines of %d bytes", lines, out.Len())
		}
		time.Sleep(time.Minute)
		log.Error().Msg("it failed")
		if !strings.Contains(out.String(), `"lines_left_out":40`) {
			t.Error("the log does not say what it left out")
		}
	})
}
