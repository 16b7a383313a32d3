package engine

import (
	"strings"

	"kops/ops"
	"kops/plans"
)

// Waiver sets a finding aside. As the operator gives it, Subject may be a
// topic, or empty for all. As it is approved, it names one subject.
type Waiver struct {
	Code    ops.Code `json:"code"`
	Subject string   `json:"subject,omitempty"`
}

// ParseWaiver reads CODE or CODE:SUBJECT.
func ParseWaiver(text string) (Waiver, error) {
	code, subject, hasSubject := strings.Cut(strings.TrimSpace(text), ":")
	waiver := Waiver{ops.Code(strings.ToLower(code)), subject}
	rule, known := waiver.Code.Rule()
	switch {
	case !known:
		var codes []string
		for _, code := range ops.Codes() {
			codes = append(codes, string(code))
		}
		return Waiver{}, plans.Invalid("there is no finding called %q%s", code, ops.DidYouMean(code, codes))
	case rule.Unwaivable:
		return Waiver{}, plans.Invalid("%s can never be waived", waiver.Code)
	case hasSubject && subject == "":
		// An unset shell variable must not widen a waiver to everything.
		return Waiver{}, plans.Invalid("waiver %q names no subject after the colon", text)
	}
	return waiver, nil
}

func (w Waiver) String() string {
	if w.Subject == "" {
		return string(w.Code)
	}
	return string(w.Code) + ":" + w.Subject
}

type waiverSet map[Waiver]bool

func (set waiverSet) add(waivers []Waiver) {
	for _, waiver := range waivers {
		set[waiver] = true
	}
}

func (set waiverSet) covers(finding ops.Finding) bool {
	if len(set) == 0 {
		return false
	}
	rule, _ := finding.Code.Rule()
	code := finding.Code
	return !rule.Unwaivable && (set[Waiver{code, finding.Subject}] || set[Waiver{code, finding.Topic}] || set[Waiver{Code: code}])
}
