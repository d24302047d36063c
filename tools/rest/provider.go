package rest

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/weburl"
	"gatehouse/tools"
)

// NewProvider returns the provider of the operations that discover imports. It leaves out
// arguments that would stand for the credential or a connector header, and skips operations
// that the credential cannot go to. It does not change the listing that discover returns.
func NewProvider(discover func(context.Context, *tools.Target) (*tools.Listing, error)) tools.Provider {
	return Provider{discover: discover}
}

// A Provider sends the operations of an API that is described by a spec. One import of the spec serves every account.
type Provider struct {
	discover func(context.Context, *tools.Target) (*tools.Listing, error)
}

func (p Provider) Discover(ctx context.Context, t *tools.Target) (*tools.Listing, error) {
	imported, err := p.discover(ctx, t)
	if err != nil {
		return nil, err
	}
	return fit(t.Connector, imported), nil
}

func (Provider) Close() {}

func (Provider) CheckPart(value jsontext.Value) error {
	_, err := readPart(value)
	return err
}

func (Provider) Invoke(ctx context.Context, t *tools.Target, call *tools.Invocation) (rawjson.Object, error) {
	if call.Action == nil {
		return nil, tools.Fail(tools.Refused, "an HTTP API has no prompts or resources")
	}
	p, err := planOf(call.Action)
	if err != nil {
		return nil, tools.Fail(tools.Refused, "%w", err)
	}
	base := parse(cmp.Or(p.Server, t.Connector.BaseURL))
	if base.Host == "" {
		return nil, tools.Fail(tools.Refused, "it has no address; set base_url in the manifest")
	}
	args, err := p.complete(t.Connector, call.Action, call.Args)
	if err != nil {
		return nil, tools.Fail(tools.Refused, "%w", err)
	}
	request, err := p.request(t.Connector, base, args.members)
	part, partErr := readPart(args.members.Get(tools.PartArgument))
	if err := errors.Join(err, partErr); err != nil {
		return nil, tools.Fail(tools.Refused, "%w", err)
	}
	if p.Server != "" && !weburl.SameOrigin(base, parse(t.Connector.BaseURL)) {
		t = anonymous(t)
	}
	request.Once = !call.Repeatable()
	if call.Admit != nil {
		connector := t.Connector
		request.Vet = func(next tools.Request) error { return vetRedirect(call, connector, next) }
	}
	resp, err := send(ctx, t, request)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	call.Diverted = resp.Redirected && isWebPage(resp)
	return reply(ctx, t, resp, view{call: call, excerpt: part, params: p.Params})
}

// anonymous returns the target as it reaches another origin: with no credential and none of the connector's headers.
func anonymous(t *tools.Target) *tools.Target {
	other := *t
	connector := *t.Connector
	connector.Headers = nil
	other.Connector = &connector
	other.Credential = noCredential{}
	return &other
}

type noCredential struct{}

func (noCredential) Credential(context.Context) (*tools.Credential, error) { return nil, nil }

func (noCredential) Rejected(_ context.Context, _ *tools.Credential, resp *http.Response) error {
	return tools.Fail(tools.Refused, "%s wants a credential, and the account's goes only to the connector's own address",
		weburl.Origin(resp.Request.URL))
}
