// Package tools describes what can be called: actions, the catalogues that list
// and search them, and the providers that carry them out. It knows nothing of
// callers or rules. A provider is handed a credential source, an opaque session
// key and a way to reach whoever is calling.
package tools

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/policy/manifest"
)

// A Provider speaks to one kind of downstream.
type Provider interface {
	// Discover lists what the target offers to its account.
	Discover(ctx context.Context, t *Target) (*Listing, error)
	// Invoke makes one call and returns its MCP result. The error is a *Failure,
	// the downstream's own *wire.Error, or wraps ErrUnauthorized.
	Invoke(ctx context.Context, t *Target, call *Invocation) (rawjson.Object, error)
	// Close ends everything, and waits for processes to stop.
	Close()
}

// A Checker is a provider that makes a request of its own from a call's arguments. Those can be
// wrong in ways that a JSON Schema cannot say, and different ones can make the same request.
type Checker interface {
	// Check returns the request as rules are to judge it, or says what is wrong with the arguments. It does no I/O.
	// The preview is nil where the arguments are sent as they are.
	Check(call *Invocation) (*Preview, error)
}

// AccountArgument selects the account in a tool's own arguments. No provider is given it.
const AccountArgument = "gatehouse_account"

// PartArgument asks for a part of a reply that is too large to show whole. It is in no
// schema and is never sent on: a Sampler's actions all accept it.
const PartArgument = "gatehouse_part"

// A Sampler is a provider that takes PartArgument.
type Sampler interface {
	// CheckPart says what is wrong with the argument's value.
	CheckPart(value jsontext.Value) error
}

// A Target is a connector as one account reaches it.
type Target struct {
	// Key differs between accounts, and changes with the connector's settings.
	Key string
	// Life ends when the account or those settings are gone. Calls that are out may
	// finish, and nothing new may start. Its cause is then ErrWithdrawn, and otherwise it is a shutdown.
	Life      context.Context
	Connector *manifest.Connector
	// Owner is the person whose own account this is. It is zero for the project's.
	Owner Holder
	// Dir is the manifest's folder, where relative paths start.
	Dir        string
	Client     *http.Client
	Credential CredentialSource
	// Remote is set where a vendor keeps the account.
	Remote Remote
	// MaxResult bounds one reply, and MaxSpec the documents that describe an API, in bytes.
	MaxResult, MaxSpec int64
	// Memory counts what the downstream sends outside any one call's reply. It may be nil.
	Memory *memory.Budget
	// Changed reports that the listing may be out of date. It does not block.
	Changed func()
	// Reading, unless it is nil, is told of each local file that the listing is about to be read from.
	Reading func(path string)
}

// A Remote names an account that a vendor keeps, and its user there. ID is "" if the user has none.
type Remote struct {
	User string `json:"user"`
	ID   string `json:"id,omitempty"`
}

// An Invocation is one checked call.
type Invocation struct {
	// Method is wire.CallTool, GetPrompt, ReadResource, Complete or Subscribe.
	Method string
	// Action, its Catalogue and Args are set for a tool call, and Params for the other methods.
	Action    *Action
	Catalogue *Catalogue
	Args      jsontext.Value
	Params    rawjson.Object
	// Parsed is Args as the broker has checked them, for reading in place.
	Parsed rawjson.Node
	// Connector is set for a Checker, which is given no target.
	Connector *manifest.Connector
	// Reads is set where the call changes nothing, by the risk that it was judged with.
	Reads bool
	// Approved is set where a person approved the call, which covers one sending of it.
	Approved bool
	// Session names the state that this call may share with others.
	Session string
	// Caller is whose share a process, session or subscription that the call opens comes out of.
	Caller Holder
	// Screen, unless it is nil, must be given a text whole before any of it is cut off.
	// What it returns takes the text's place.
	Screen func(string) string
	// Admit, unless it is nil, says why a further request that the downstream asks for, as by a redirect, must not be sent.
	Admit func([]Reading) error
	// Peer is nil when nobody is there to hear notices or give input.
	Peer *Peer
	// Notes holds what the provider has to say of the result, such as that it was cut. They
	// are kept out of the result, so that the model gets them first and no downstream can forge one.
	Notes []string
	// Diverted is set by a provider whose request was redirected to a web page. That may be a form
	// for signing in, so the result does not show that the credential was accepted.
	Diverted bool
}

// Repeatable reports whether the call may be sent again although it may have run.
func (in *Invocation) Repeatable() bool { return in.Reads && !in.Approved }

// Note adds to the invocation's Notes. The text must not quote the downstream.
func (in *Invocation) Note(text string) { in.Notes = append(in.Notes, text) }

// A Peer is the client's side of one call.
type Peer struct {
	// Capabilities holds the kinds of input that the client declared: sampling,
	// elicitation and roots.
	Capabilities rawjson.Object
	// Meta is the part of the request's _meta that travels on.
	Meta rawjson.Object
	// LogLevel is the least severe log message wanted, or "" if none was named.
	LogLevel string
	// RootsChanges counts the times that the client has said its roots changed.
	RootsChanges int64
	// Notify passes a notice on. It may be called after the call has returned.
	Notify func(method string, params rawjson.Object)
	// Ask puts an input request to the client and waits for the answer. It is nil
	// for a client that takes such requests as input_required results instead, and
	// then comes back with Responses and State.
	Ask       func(ctx context.Context, method string, params rawjson.Object) (rawjson.Object, error)
	Responses jsontext.Value
	State     string
	// Until ends a subscription.
	Until context.Context
}

// ParkedPrefix starts the requestState of a call that is still open at the downstream while the client is asked for input.
const ParkedPrefix = "gatehouse-parked:"

// ErrWithdrawn means that a target's account or connector has been changed or removed.
var ErrWithdrawn = errors.New("its account or settings have changed")

// ErrUnauthorized means that the downstream turned the credential down, or wants
// one. It did not act on the request, unless a Failure around it has another fate than Refused.
var ErrUnauthorized = errors.New("the downstream did not accept the credential")

// ErrProjectKey means that a vendor turned down the keys that serve all of a connector's accounts.
var ErrProjectKey = errors.New("did not accept the project's keys")

// A Fate is what is known of a call that gave no result.
type Fate int

// The fates.
const (
	// Refused: the call never left, or the downstream turned it away unread.
	Refused Fate = iota
	// Dropped: the connection broke after the call may have arrived. A read may be repeated.
	Dropped
	// Unsure: the call may have run, and repeating it would not help.
	Unsure
	// Withheld: the downstream answered, and the answer cannot be passed on.
	Withheld
	// Failed: the downstream answered with an error, which does not say whether it had acted.
	Failed
)

// A Failure is a call that gave no result. Its text may be shown to the caller.
type Failure struct {
	Fate Fate
	Err  error
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// FateOf returns what an error of Invoke tells of its call. One that says nothing leaves it Unsure.
func FateOf(err error) Fate {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Fate
	}
	if errors.Is(err, ErrUnauthorized) {
		return Refused
	}
	return Unsure
}

// Fail makes a Failure.
func Fail(fate Fate, format string, args ...any) error {
	return &Failure{Fate: fate, Err: fmt.Errorf(format, args...)}
}
