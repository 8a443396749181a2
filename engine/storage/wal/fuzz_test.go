package wal_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/coppicedb/coppice/catalog"
	"github.com/coppicedb/coppice/engine/storage"
	"github.com/coppicedb/coppice/engine/storage/datadir"
	"github.com/coppicedb/coppice/engine/storage/storagetest"
	"github.com/coppicedb/coppice/engine/storage/transaction"
	"github.com/coppicedb/coppice/engine/storage/wal"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// recordSampleLog returns a log file with DDL, inserts, a delete and a database clone, and its number.
func recordSampleLog(t testing.TB) (data []byte, number uint64) {
	const accounts storagetest.Table = "accounts"
	path := t.TempDir()
	c, err := storage.Open(path, transaction.Options{Bootstrap: storagetest.Bootstrap})
	requireNoError(t, err)
	defer c.Close()
	requireNoError(t, c.WriteCheckpoint())
	s, err := c.Connect(catalog.DefaultDatabase)
	requireNoError(t, err)
	defer s.Close()
	for _, statement := range []storagetest.Statement{
		accounts.Create(storagetest.PrimaryKey),
		accounts.Insert(storagetest.GenerateRows(0, 50)...),
		accounts.Delete(3),
		accounts.Insert(storagetest.Row{Key: 60}),
		func(tx *transaction.Tx) error {
			tx.CloneDatabase(tx.NewOID(), catalog.DefaultDatabase)
			return nil
		},
	} {
		requireNoError(t, storagetest.Commit(s, statement))
	}
	dir := datadir.OpenUnlocked(path)
	names, err := dir.List()
	requireNoError(t, err)
	number = datadir.LogFiles.FindMaxNumber(names)
	data, err = os.ReadFile(dir.GetPath(datadir.LogFiles.FormatName(number)))
	requireNoError(t, err)
	const paddingSize = 16 // restores the trailing zero bytes of the last sync marker
	return data[:len(bytes.TrimRight(data, "\x00"))+paddingSize], number
}

func FuzzLog(f *testing.F) {
	sample, number := recordSampleLog(f)
	f.Add(sample)
	payloads, err := wal.ListPayloads(sample)
	requireNoError(f, err)
	for _, payload := range payloads {
		f.Add(payload)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// The input is decoded as a complete file, and as the payload of a fragment with a valid checksum.
		for _, log := range [][]byte{data, wal.EncodeLog(number, data)} {
			if size := wal.MeasureValidPrefix(log, number); size > int64(len(log)) {
				t.Fatalf("the valid prefix has %d bytes, but the file has %d", size, len(log))
			}
		}
	})
}
