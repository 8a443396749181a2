package datadir

import (
	"errors"
	"hash/crc32"
	"io"
)

// WriteFile creates the file name, passes it to write, and syncs it.
func WriteFile(dir Directory, name string, write func(File) error) error {
	f, err := dir.Create(name)
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// ReadFile opens the file name and passes it to read. It wraps any error with [WrapReadError].
func ReadFile(dir Directory, name string, read func(File) error) error {
	f, err := dir.Open(name, false)
	if err == nil {
		defer f.Close()
		err = read(f)
	}
	if err != nil {
		return WrapReadError(dir, name, err)
	}
	return nil
}

// CopyFile writes the first size bytes of source to the file name, and syncs it.
func CopyFile(dir Directory, name string, source io.ReaderAt, size int64) error {
	return WrapIOError(WriteFile(dir, name, func(f File) error {
		_, err := io.CopyN(io.NewOffsetWriter(f, 0), io.NewSectionReader(source, 0, size), size)
		return err
	}))
}

// RemoveFiles removes the files for which isObsolete returns true. It ignores errors.
func RemoveFiles(dir Directory, isObsolete func(name string) bool) {
	names, _ := dir.List()
	for _, name := range names {
		if isObsolete(name) {
			_ = dir.Remove(name)
		}
	}
}

// UpdateChecksum returns the CRC-32C of data, continuing from crc. Every file format uses this checksum.
func UpdateChecksum(crc uint32, data []byte) uint32 {
	return crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), data)
}
