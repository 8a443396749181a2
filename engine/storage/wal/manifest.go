package wal

import "github.com/coppicedb/coppice/engine/storage/datadir"

// WriteManifest writes a checkpoint's manifest to f: a header with firstLog, the number of the first log file after
// the checkpoint, and the single record image.
func WriteManifest(f datadir.File, firstLog uint64, image *Record, writeValues ValueEncoder) error {
	out := &fragmentWriter{fileHeader: newFileHeader(manifestMagic, firstLog), file: f}
	if err := out.write(out.encodeHeader()); err != nil {
		return err
	}
	return (&Encoder{out: out}).writeRecord(image, writeValues)
}

// ReadManifest reads a file that WriteManifest wrote.
func ReadManifest(f datadir.File, readValues ValueDecoder) (firstLog uint64, image *Record, err error) {
	in, err := newFragmentReader(f, manifestMagic)
	if err != nil {
		return 0, nil, err
	}
	image, err = (&Decoder{in: in}).readRecord(readValues)
	return in.number, image, err
}
