package datadir

import "fmt"

// The fixed file names.
const (
	LockName = "lock"
	// ManifestName is the checkpoint's manifest. It is replaced atomically by renaming NewManifestName.
	ManifestName    = "checkpoint"
	NewManifestName = "checkpoint.new"
)

// NamePattern is the name format of a family of files that are numbered from 1.
type NamePattern string

// The numbered files.
const (
	LogFiles  NamePattern = "log-%08d"
	BulkFiles NamePattern = "bulk-%08d"
	DataFiles NamePattern = "data-%08d.arrow"
)

// FormatName returns the name of the file with the given number.
func (p NamePattern) FormatName(number uint64) string { return fmt.Sprintf(string(p), number) }

// ParseNumber returns the file number in name, or 0 if name does not match the pattern.
func (p NamePattern) ParseNumber(name string) (number uint64) {
	if _, err := fmt.Sscanf(name, string(p), &number); err != nil || p.FormatName(number) != name {
		return 0
	}
	return number
}

// FindMaxNumber returns the highest file number in names, or 0 if none matches the pattern.
func (p NamePattern) FindMaxNumber(names []string) (number uint64) {
	for _, name := range names {
		number = max(number, p.ParseNumber(name))
	}
	return number
}

// IsClusterFile reports whether name is a manifest or a log file, either of which identifies a data directory.
func IsClusterFile(name string) bool { return name == ManifestName || LogFiles.ParseNumber(name) != 0 }
