package plancache

import (
	"fmt"
	"testing"
)

func parseStatement(t *testing.T, cache *Cache, text string) *Statement {
	t.Helper()
	statements, err := cache.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return statements[0]
}

func TestTextIsAdmittedAtSecondOccurrence(t *testing.T) {
	const text = "SELECT 1"
	var cache Cache
	for occurrence, expected := range []bool{false, true} {
		parseStatement(t, &cache, text)
		if _, isCached := cache.FindStatements(text); isCached != expected {
			t.Errorf("occurrence %d: cached = %v, expected %v", occurrence+1, isCached, expected)
		}
	}
}

func TestTextCacheIsBoundedAndRetainsUsedEntries(t *testing.T) {
	const hotText, maxGenerationLength = "SELECT 'hot'", maxGenerationSize / EntrySize
	var cache Cache
	parseStatement(t, &cache, hotText)
	hot := parseStatement(t, &cache, hotText)
	for i := range 3 * maxGenerationLength {
		for range 2 {
			parseStatement(t, &cache, fmt.Sprint("SELECT ", i))
		}
		if parseStatement(t, &cache, hotText) != hot {
			t.Fatalf("the statement in use was evicted after %d others", i)
		}
	}
	if entryCount := len(cache.texts.current) + len(cache.texts.previous); entryCount > 2*maxGenerationLength {
		t.Errorf("got %d entries, expected at most %d", entryCount, 2*maxGenerationLength)
	}
}
