package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/coppicedb/coppice/server"
)

// WithCertificate returns config with a newly generated self-signed TLS certificate for 127.0.0.1.
func WithCertificate(t testing.TB, config server.Config) server.Config {
	t.Helper()
	requireNoError := func(der []byte, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		return der
	}
	writePEMFile := func(blockType string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		requireNoError(nil, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}), 0o600))
		return path
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	requireNoError(nil, err)
	certificate := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "127.0.0.1"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	config.TLSCert = writePEMFile("CERTIFICATE",
		requireNoError(x509.CreateCertificate(rand.Reader, certificate, certificate, key.Public(), key)))
	config.TLSKey = writePEMFile("PRIVATE KEY", requireNoError(x509.MarshalPKCS8PrivateKey(key)))
	return config
}
