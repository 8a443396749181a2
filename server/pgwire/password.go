package pgwire

import (
	"crypto/hmac"
	"slices"

	"github.com/xdg-go/stringprep"

	"github.com/coppicedb/coppice/server/ddl"
)

// maxSCRAMIterations bounds the CPU cost of VerifyPassword, since a role can store a verifier with any iteration count.
const maxSCRAMIterations = 1 << 18

// VerifyPassword reports whether the cleartext password matches the SCRAM verifier of user.
func (s *Service) VerifyPassword(user, password string) bool {
	stored, usable := lookupCredentials(s.Sessions.FindRole(user), user)
	if stored.Iters < 1 || stored.Iters > maxSCRAMIterations {
		return false
	}
	// A stored verifier may come from a client or a release that prepares passwords strictly by RFC 4013.
	strict, err := stringprep.SASLprep.Prepare(password)
	if err != nil {
		strict = password
	}
	for _, prepared := range slices.Compact([]string{ddl.PreparePassword(password), strict}) {
		if derived, err := ddl.DeriveKeys(prepared, stored.KeyFactors); err == nil &&
			hmac.Equal(derived.StoredKey, stored.StoredKey) {
			return usable
		}
	}
	return false
}
