package gateway

import (
	"io"

	"github.com/rs/zerolog"

	"gatehouse/internal/mask"
	"gatehouse/internal/rawjson"
	"gatehouse/policy/guardrail"
)

// NewLogger returns a logger that writes lines of JSON. It masks secrets, and limits how often a fault is repeated.
func NewLogger(to io.Writer, level zerolog.Level) zerolog.Logger {
	return zerolog.New(maskedLog{to}).Level(level).Hook(newLogLimit()).With().Timestamp().Logger()
}

// A maskedLog takes lines of JSON, and writes them without the secrets in their texts.
// An error may quote what a caller or a downstream wrote, so a long text is shortened too.
type maskedLog struct{ to io.Writer }

func (m maskedLog) Write(line []byte) (int, error) {
	secrets := guardrail.NewFinder()
	maskText := func(text string) string { return mask.Text(text, maxLogText, secrets) }
	masked, err := rawjson.MapStrings(line, maskText)
	if err != nil {
		masked = []byte(maskText(string(line)))
	}
	if _, err := m.to.Write(masked); err != nil {
		return 0, err
	}
	return len(line), nil
}
