package checkpoint

import (
	"bytes"
	"errors"

	"github.com/coppicedb/coppice/engine/storage/datadir"
)

// Copier copies the checkpoint of a data directory that a server may be using.
type Copier struct {
	source, target datadir.Directory
	copied         map[dataFile]bool
	buffer         []byte
}

// NewCopier returns a copier from source to target.
func NewCopier(source, target datadir.Directory) *Copier {
	return &Copier{source: source, target: target, copied: map[dataFile]bool{}}
}

// Copy verifies and copies the data files, calls copyLogs, and copies the manifest last, so that an incomplete copy
// cannot be opened. It fails if a concurrent checkpoint removes a file. A retry skips the data files already copied.
func (c *Copier) Copy(copyLogs func(firstLog uint64) error) error {
	err := datadir.ReadFile(c.source, datadir.ManifestName, func(f datadir.File) error {
		manifest, err := readManifestFile(f)
		if err != nil {
			return err
		}
		if err := c.copyDataFiles(manifest.listDataFiles()); err != nil {
			return err
		}
		if err := copyLogs(manifest.firstLog); err != nil {
			return err
		}
		size, err := f.Size()
		if err != nil {
			return err
		}
		return datadir.CopyFile(c.target, datadir.NewManifestName, f, size)
	})
	if err == nil {
		err = c.target.Sync()
	}
	if err == nil {
		err = errors.Join(c.target.Rename(datadir.NewManifestName, datadir.ManifestName), c.target.Sync())
	}
	return err
}

func (c *Copier) copyDataFiles(files []dataFile) (err error) {
	for _, file := range files {
		if c.copied[file] {
			continue
		}
		if c.buffer, err = readVerifiedFile(c.source, file, c.buffer); err != nil {
			return datadir.WrapReadError(c.source, file.Name(), err)
		}
		if err := datadir.CopyFile(c.target, file.Name(), bytes.NewReader(c.buffer), int64(len(c.buffer))); err != nil {
			return err
		}
		c.copied[file] = true
	}
	return nil
}
