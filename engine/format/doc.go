// Package format converts between vectors and the server's external row formats: the fields of a DataRow, and COPY's
// text, CSV, binary, Parquet and Arrow formats.
//
// It does not depend on tables or on protocol messages. Input is split into blocks of complete rows, which are parsed
// in parallel and delivered in order. Strings alias the buffer of their block, which is never reused.
//
// Start with [Options], then [Read] for input and [NewWriter] for output.
package format
