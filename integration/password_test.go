package integration

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"

	"github.com/xdg-go/scram"

	"github.com/coppicedb/coppice/integration/harness"
	"github.com/coppicedb/coppice/server"
)

// buildStrictVerifier prepares a password strictly by RFC 4013, which differs from PostgreSQL for U+200B.
func buildStrictVerifier(t *testing.T, password string) string {
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		t.Fatal(err)
	}
	keys, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: "sixteen byte salt", Iters: 4096})
	if err != nil {
		t.Fatal(err)
	}
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", keys.Iters, encode([]byte(keys.Salt)), encode(keys.StoredKey),
		encode(keys.ServerKey))
}

func TestSASLprepMatchesLibpq(t *testing.T) {
	const password = "a\u200bb"
	s := harness.StartServerWithConfig(t, server.Config{Password: "admin", HTTP: "127.0.0.1:0"})
	admin := s.Connect(t)
	admin.RunQuery("CREATE ROLE prepared LOGIN PASSWORD '" + password + "'")
	admin.RunQuery("CREATE ROLE stored LOGIN PASSWORD '" + buildStrictVerifier(t, password) + "'")
	s.Connect(t, "user=prepared", "password=a%20b") // the SASLprep output from which libpq derives its keys
	s.Connect(t, "user=stored", "password=ab")
	for _, user := range []string{"prepared", "stored"} {
		for suppliedPassword, expected := range map[string]int{
			password: http.StatusOK, "wrong": http.StatusUnauthorized,
		} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
				"http://"+s.HTTPAddr().String()+"/api/queries", nil)
			if err != nil {
				t.Fatal(err)
			}
			request.SetBasicAuth(user, suppliedPassword)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			_ = response.Body.Close()
			if response.StatusCode != expected {
				t.Errorf("%s with %+q: got status %d, expected %d", user, suppliedPassword,
					response.StatusCode, expected)
			}
		}
	}
}
