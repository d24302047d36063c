package chain_test

import (
	"bytes"
	"testing"

	"gatehouse/internal/audit/audittest"
	"gatehouse/internal/audit/chain"
)

func TestEveryByteIsCovered(t *testing.T) {
	s := audittest.NewStore(t)
	l := s.History()
	blocks, err := s.Read(t.Context(), chain.LogPrefix+l.Head().Chain, 2, 1)
	audittest.Must(t, err)
	text := bytes.TrimSpace(blocks[0].Data)
	signer := chain.NewSigner(s.Key, l.Head().Chain)
	audittest.Equal(t, signer.Signed(chain.ParseLine(text)), true)
	audittest.Equal(t, chain.NewSigner(s.Key, "another chain").Signed(chain.ParseLine(text)), false)
	for i := range text {
		changed := bytes.Clone(text)
		changed[i] ^= 1
		if signer.Signed(chain.ParseLine(changed)) || signer.Signed(chain.ParseLine(text[:i])) {
			t.Errorf("a change at byte %d passed", i)
		}
	}
}
