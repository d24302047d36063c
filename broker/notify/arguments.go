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

// Arguments are what receivers may be shown of a call's. The zero value shows none.
type Arguments struct {
	// JSON is as the audit log keeps them, and Cut says that they were shortened.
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

// slackArguments shortens values to fit one section. Many keys, or many characters that need an escape, take more.
func slackArguments(args jsontext.Value, secrets mask.Finder) []string {
	for room := maxSection - len(argumentsLabel); ; room /= 2 {
		masked, _ := mask.Arguments(args, room, secrets)
		sections := slackParts(argumentsLabel+string(masked), maxSection)
		if len(sections) <= maxArgumentSections {
			return sections
		}
	}
}
