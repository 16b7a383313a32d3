package security

import (
	"slices"
	"strings"
	"sync"
)

// secrets holds every password and token in use, because a server's refusal may quote what it was sent.
type secrets struct {
	mutex sync.Mutex
	// known has the longest first, so that a secret that holds another is hidden whole.
	known []string
}

func (s *secrets) add(secret string) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if secret != "" && !slices.Contains(s.known, secret) {
		s.known = append(s.known, secret)
		slices.SortFunc(s.known, func(a, b string) int { return len(b) - len(a) })
	}
	return secret
}

func (s *secrets) redact(text string) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, secret := range s.known {
		text = strings.ReplaceAll(text, secret, "[hidden]")
	}
	return text
}
