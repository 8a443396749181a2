package importexport

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// input is a file to load, which can be read more than once.
type input struct {
	// stem is the file name without directory and extensions. It is empty for standard input.
	stem   string
	format fileFormat
	file   *os.File
	size   int64
}

const gzipSignature = "\x1f\x8b"

var signatures = map[string]fileFormat{"ARROW1\x00\x00": arrowFormat, "\xff\xff\xff\xff": arrowFormat}

func openInput(path, formatName string) (in *input, err error) {
	in, name := &input{file: os.Stdin}, ""
	if path != StdioPath {
		if in.file, err = os.Open(path); err != nil {
			return nil, errors.Unwrap(err)
		}
		name = filepath.Base(path)
	}
	if getLowerExtension(name) == ".gz" {
		name = name[:len(name)-len(".gz")]
	}
	in.stem = strings.TrimSuffix(name, filepath.Ext(name))
	if in.format, err = chooseFormat(formatName, name); err == nil {
		err = in.makeSeekable()
	}
	if err == nil {
		err = in.detectFormat()
	}
	if err != nil {
		return nil, errors.Join(err, in.file.Close())
	}
	return in, nil
}

// makeSeekable spools a pipe or a gzipped file to an unlinked temporary file.
func (in *input) makeSeekable() error {
	info, err := in.file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return errors.New("the path is a directory: pass the files in it")
	}
	buffered := bufio.NewReader(in.file)
	head, _ := buffered.Peek(len(gzipSignature)) // the next read returns any error again
	isGzipped := string(head) == gzipSignature
	if in.size = info.Size(); info.Mode().IsRegular() && !isGzipped {
		return nil
	}
	var source io.Reader = buffered
	if isGzipped {
		if source, err = gzip.NewReader(source); err != nil {
			return err
		}
	}
	tempFile, err := os.CreateTemp("", "coppice-load-")
	if err != nil {
		return err
	}
	defer in.file.Close()
	in.file = tempFile
	if err := os.Remove(tempFile.Name()); err != nil {
		return err
	}
	in.size, err = io.Copy(tempFile, source)
	return err
}

// detectFormat sets in.format from the file's magic bytes, which take precedence over its extension.
func (in *input) detectFormat() error {
	for signature, format := range signatures {
		if in.hasPrefix(signature) {
			in.format = format
		}
	}
	// A CSV header may also start with PAR1, so the trailing magic bytes are checked too.
	if signature := "PAR1"; in.hasPrefix(signature) && in.hasTextAt(in.size-int64(len(signature)), signature) {
		in.format = parquetFormat
	}
	switch {
	case in.size == 0:
		return errors.New("the file is empty")
	case in.hasPrefix("PK\x03\x04") || in.hasPrefix("\xd0\xcf\x11\xe0"):
		return errors.New("this is a workbook or an archive: save the sheet as CSV, or unpack the file")
	}
	return nil
}

func (in *input) hasPrefix(prefix string) bool { return in.hasTextAt(0, prefix) }

func (in *input) hasTextAt(offset int64, text string) bool {
	buffer := make([]byte, len(text))
	n, _ := in.file.ReadAt(buffer, offset)
	return string(buffer[:n]) == text
}

func (in *input) newReader() *io.SectionReader { return io.NewSectionReader(in.file, 0, in.size) }

// progressReader prints the percentage read to terminal, unless that is nil. Read fails once checkCanceled returns an
// error.
type progressReader struct {
	*io.SectionReader
	checkCanceled func() error
	terminal      io.Writer
	label         string
	lastUpdate    time.Time
}

const clearLine = "\r\x1b[K"

func (m *progressReader) Read(buffer []byte) (int, error) {
	if err := m.checkCanceled(); err != nil {
		return 0, err
	}
	if m.terminal != nil && time.Since(m.lastUpdate) > 100*time.Millisecond {
		offset, _ := m.Seek(0, io.SeekCurrent)
		fmt.Fprintf(m.terminal, "%s%s %d%% of %.1f MB", clearLine, m.label, 100*offset/m.Size(), float64(m.Size())/1e6)
		m.lastUpdate = time.Now()
	}
	return m.SectionReader.Read(buffer)
}
