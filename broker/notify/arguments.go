package notify

import (
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/mask"
)

const (
	argumentsLabel = "Arguments: "
	// maxArgumentSections keeps a message under the 11,000 characters or so at which Slack is reported to refuse one.
	maxArgumentSections = 3
)

// Arguments are a call's arguments as receivers may be shown them. The zero value shows none.
type Arguments struct {
	// JSON is for webhooks, and is masked as in the audit log. Cut says that it was shortened.
	JSON string `json:"json"`
	Cut  bool   `json:"cut,omitzero"`
	// Slack holds the texts of a message's sections.
	Slack []string `json:"slack"`
}

// MaskArguments masks and shortens a call's arguments for each kind of receiver.
func MaskArguments(args jsontext.Value, secrets mask.Finder) Arguments {
	masked, cut := mask.Arguments(args, mask.ArgumentRoom, secrets)
	if masked == nil {
		return Arguments{}
	}
	return Arguments{JSON: string(masked), Cut: cut, Slack: slackArguments(args, secrets)}
}

// slackArguments returns the sections of a message that show the arguments. It aims at one section, but many keys,
// or many characters that need an escape, take more. So it halves the size until they fit in maxArgumentSections.
func slackArguments(args jsontext.Value, secrets mask.Finder) []string {
	for size := maxSection - len(argumentsLabel); ; size /= 2 {
		masked, _ := mask.Arguments(args, size, secrets)
		sections := slackParts(argumentsLabel+string(masked), maxSection)
		if len(sections) <= maxArgumentSections {
			return sections
		}
	}
}
