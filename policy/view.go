package policy

// A View caches what the rules usually decide for one caller, for code that goes through many actions. Actions
// that the same rules match share their ActionRules, so a long list of rules is read once and not for each
// action. It is not safe for concurrent use.
type View struct {
	Caller *Caller
	hidden map[*ActionRules]bool
	usual  map[*ActionRules]usualDecision
}

type usualDecision struct {
	decision    Decision
	conditional bool
}

// NewView returns a view for a caller, who must not change while it is used.
func NewView(c *Caller) *View {
	return &View{Caller: c, hidden: map[*ActionRules]bool{}, usual: map[*ActionRules]usualDecision{}}
}

// Hidden is ActionRules.Hidden.
func (v *View) Hidden(ar *ActionRules) bool {
	hidden, known := v.hidden[ar]
	if !known {
		hidden = ar.Hidden(v.Caller)
		v.hidden[ar] = hidden
	}
	return hidden
}

// Usual is ActionRules.Usual.
func (v *View) Usual(ar *ActionRules) (d Decision, conditional bool) {
	usual, known := v.usual[ar]
	if !known {
		usual.decision, usual.conditional = ar.Usual(v.Caller)
		v.usual[ar] = usual
	}
	return usual.decision, usual.conditional
}
