// Package wal implements the write-ahead log (WAL): its files, the encoding of a [Record], and group commit.
//
// A log file is a header followed by checksummed fragments, and a record is one or more fragments. The LSN of a
// record is its end offset in its log file. A sync marker follows each sync, so that recovery can distinguish a torn
// write, which it discards, from corruption of synced data, which it rejects. A checkpoint's manifest uses the same
// format ([WriteManifest]).
//
// Start with record.go, then [Writer] and [Replay]. docs/durability.md specifies the format.
package wal
