package harness

import (
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/tools/toolstest"
)

// This file gives the parts of gatewaytest and testenv their names in this package too.

type (
	Process    = testenv.Process
	Redis      = testenv.Redis
	Volume     = testenv.Volume
	Account    = gatewaytest.Account
	Client     = gatewaytest.Client
	Cue        = gatewaytest.Cue
	Downstream = gatewaytest.Downstream
	Era        = gatewaytest.Era
	Exchange   = gatewaytest.Exchange
	Issuer     = gatewaytest.Issuer
	Member     = gatewaytest.Member
	Outcome    = gatewaytest.Outcome
	Page       = gatewaytest.Page
	Person     = gatewaytest.Person
	Post       = gatewaytest.Post
	Quirks     = gatewaytest.Quirks
	Raw        = gatewaytest.Raw
	Receiver   = gatewaytest.Receiver
	Record     = gatewaytest.Record
	Reply      = gatewaytest.Reply
	Request    = gatewaytest.Request
	Response   = gatewaytest.Response
	Result     = gatewaytest.Result
	Script     = gatewaytest.Script
	Stage      = gatewaytest.Stage
	T          = gatewaytest.T
	Token      = gatewaytest.Token
	Witness    = gatewaytest.Witness
)

const (
	ClientName    = gatewaytest.ClientName
	IssuerSecret  = gatewaytest.IssuerSecret
	Key           = gatewaytest.Key
	Legacy        = gatewaytest.Legacy
	MCPPath       = gatewaytest.MCPPath
	Modern        = gatewaytest.Modern
	OwnerEmail    = gatewaytest.OwnerEmail
	Password      = gatewaytest.Password
	Patience      = gatewaytest.Patience
	RedirectURI   = gatewaytest.RedirectURI
	WebhookSecret = gatewaytest.WebhookSecret
)

var (
	Missing           = testenv.Missing
	NewVolume         = testenv.NewVolume
	Root              = testenv.Root
	Spawn             = testenv.Spawn
	StartRedis        = testenv.StartRedis
	StartRedisCluster = testenv.StartRedisCluster
	Address           = testenv.Address
	Bearer            = gatewaytest.Bearer
	Certify           = gatewaytest.Certify
	Check             = gatewaytest.Check
	ClientRules       = toolstest.ClientRules
	Contains          = gatewaytest.Contains
	Dial              = gatewaytest.Dial
	Do                = gatewaytest.Do
	Eras              = gatewaytest.Eras
	Eventually        = gatewaytest.Eventually
	NewIssuer         = gatewaytest.NewIssuer
	NewPerson         = gatewaytest.NewPerson
	NewRaw            = gatewaytest.NewRaw
	NewReceiver       = gatewaytest.NewReceiver
	NewRequest        = gatewaytest.NewRequest
	NewSite           = gatewaytest.NewSite
	NewStage          = gatewaytest.NewStage
	NewWitness        = gatewaytest.NewWitness
	Notes             = gatewaytest.Notes
	ParseResult       = gatewaytest.ParseResult
	Proxy             = gatewaytest.Proxy
	ReadFile          = gatewaytest.ReadFile
	Relay             = gatewaytest.Relay
	Serve             = gatewaytest.Serve
	Stages            = gatewaytest.Stages
	Stall             = gatewaytest.Stall
	Trusting          = gatewaytest.Trusting
)

// Decode reads JSON as a V.
func Decode[V any](t T, text string) V {
	t.Helper()
	return gatewaytest.Decode[V](t, text)
}
