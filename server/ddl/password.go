package ddl

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/xdg-go/scram"

	"github.com/coppicedb/coppice/sql/pgerr"
)

const (
	scramPrefix     = "SCRAM-SHA-256$"
	scramIterations = 4096
	scramSaltSize   = 16
)

var md5HashPattern = regexp.MustCompile(`^md5[0-9a-f]{32}$`)

// BuildSCRAMVerifier returns the salted SCRAM-SHA-256 verifier to store for password. An existing verifier, as sent by
// psql's \password, is returned unchanged. An empty password yields "", meaning no password.
func BuildSCRAMVerifier(password string) (string, error) {
	switch {
	case password == "" || strings.HasPrefix(password, scramPrefix) && strings.Count(password, "$") == 2:
		return password, nil
	case md5HashPattern.MatchString(password):
		return "", pgerr.NewUnsupported("an MD5-encrypted password")
	}
	salt := make([]byte, scramSaltSize)
	rand.Read(salt)
	keys, err := DeriveKeys(PreparePassword(password), scram.KeyFactors{Salt: string(salt), Iters: scramIterations})
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s%d:%s$%s:%s", scramPrefix, scramIterations, encode(salt), encode(keys.StoredKey),
		encode(keys.ServerKey)), err
}

// DeriveKeys computes the keys of a verifier from a prepared password.
func DeriveKeys(prepared string, factors scram.KeyFactors) (scram.StoredCredentials, error) {
	client, err := scram.SHA256.NewClientUnprepped("", prepared, "")
	if err != nil {
		return scram.StoredCredentials{}, err
	}
	return client.GetStoredCredentialsWithError(factors)
}
