package parser

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
)

// compareWithProtobuf fails the test unless parseTree and pg.Parse agree. It reports whether text is valid, and whether
// its tree was decoded from JSON.
func compareWithProtobuf(t *testing.T, text string) (isValid, isDecoded bool) {
	t.Helper()
	expected, expectedErr := pg.Parse(text)
	actual, err := parseTree(text)
	if (err == nil) != (expectedErr == nil) || err == nil && !proto.Equal(actual, expected) {
		t.Errorf("%s: got %v, %v, expected %v, %v", text, actual, err, expected, expectedErr)
	}
	if encoded, err := pg.ParseToJSON(text); err == nil {
		_, isDecoded = decodeTree(encoded, text)
	}
	return expectedErr == nil, isDecoded
}

func TestJSONTreeRestoresConstants(t *testing.T) {
	for text, expected := range map[string]bool{
		"": true,
		"SELECT 0, -0, 00, -7, -007, - -7, (-7), 1 -7, -2147483647, -2147483648, -1.5, true, false, NULL": true,
		`SELECT '', 'é"\', E'\n\t\b\f\r\x01\x7f', U&'\+01F600', "a""b", B'01', X'f', '<&>'`:               true,
		"SELECT DISTINCT a[:2], t.* FROM t, f(1) ORDER BY 1 DESC FOR UPDATE SKIP LOCKED; SET a = -3":      true,
		"SELECT - 7":                     false,
		"SELECT -(7)":                    false,
		"SELECT - - -7":                  false,
		"SELECT -0x10":                   false,
		"SELECT -1_000":                  false,
		"SELECT a::int[]":                false,
		"CREATE SEQUENCE s INCREMENT -1": false,
	} {
		if isValid, isDecoded := compareWithProtobuf(t, text); !isValid || isDecoded != expected {
			t.Errorf("%s: got valid = %v and decoded = %v, expected decoded = %v", text, isValid, isDecoded, expected)
		}
	}
}

func TestJSONTreeEqualsProtobufTreeForScripts(t *testing.T) {
	record := regexp.MustCompile(`(?ms)^(?:statement|query)[^\n]*\n(.*?)\n(?:----|\n)`)
	var validCount, decodedCount int
	err := filepath.WalkDir("../../integration/testdata", func(path string, _ os.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".slt" {
			return err
		}
		script, err := os.ReadFile(path)
		for _, match := range record.FindAllStringSubmatch(string(script), -1) {
			if ExceedsDepthLimit(match[1]) {
				continue
			}
			isValid, isDecoded := compareWithProtobuf(t, match[1])
			if isValid {
				validCount++
			}
			if isDecoded {
				decodedCount++
			}
		}
		return err
	})
	if err != nil || validCount == 0 || decodedCount < validCount*8/10 {
		t.Errorf("decoded %d of %d statements with error %v, expected at least 80%%", decodedCount, validCount, err)
	}
	t.Logf("decoded %d of %d statements", decodedCount, validCount)
}
