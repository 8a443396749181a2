"""Writes the files in this directory, with DuckDB and pyarrow."""
import decimal

import duckdb
import pyarrow
import pyarrow.parquet

duckdb.sql("""CREATE TABLE t (id INT, big UBIGINT, x DOUBLE, small DECIMAL(18,3), wide DECIMAL(38,2), s TEXT, d DATE, ts TIMESTAMP_NS, list INT[]);
INSERT INTO t VALUES (1, 18446744073709551615, 0.25, -1.5, '-123456789012345678901234.56', 'é', '1969-12-31', '2026-03-04 05:06:07.123456789', [1, NULL]);
INSERT INTO t (id) VALUES (2);
INSERT INTO t VALUES (3, 0, -1e100, 0, 0.01, '', '2026-01-01', '1900-01-01', []);
COPY t TO 'duckdb_v1.parquet';
COPY t TO 'duckdb_v2.parquet' (PARQUET_VERSION v2, COMPRESSION zstd)""")
table = duckdb.sql("FROM t").to_arrow_table()
table = table.set_column(5, "s", table["s"].dictionary_encode())
pyarrow.parquet.write_table(table, "pyarrow.parquet", row_group_size=2)
with pyarrow.ipc.new_file("pyarrow.arrow", table.schema, options=pyarrow.ipc.IpcWriteOptions(compression="lz4")) as writer:
    writer.write_table(table, max_chunksize=2)

duckdb.sql("""CREATE TABLE nested (s STRUCT(price DECIMAL(4,2), tags TEXT[], "at" DATE), m MAP(INT, BOOL), lists INT[][], points STRUCT(x DOUBLE)[]);
INSERT INTO nested VALUES ((1.5, ['a"b', NULL], '2026-03-04'), MAP {1: true, 2: NULL}, [[1, 2], [], NULL], [{x: 0.25}, NULL]);
INSERT INTO nested DEFAULT VALUES;
INSERT INTO nested VALUES ((NULL, [], NULL), MAP {}, [], [{x: 'NaN'::DOUBLE}]);
COPY nested TO 'nested.parquet'""")
table = duckdb.sql("FROM nested").to_arrow_table()
with pyarrow.ipc.new_file("nested.arrow", table.schema) as writer:
    writer.write_table(table)

durations = pyarrow.duration("ms")
table = pyarrow.table({
    "nanoseconds": pyarrow.array([90_000_000_000, None], pyarrow.duration("ns")),
    "seconds": pyarrow.array([172_800, -1], pyarrow.duration("s")),
    "list": pyarrow.array([[1500], []], pyarrow.list_(durations)),
    "struct": pyarrow.array([{"count": 5, "wait": 1500}, None], pyarrow.struct({"count": pyarrow.int64(), "wait": durations})),
    "half": pyarrow.array([0x0001, 0x83FF], pyarrow.uint16()).view(pyarrow.float16()),
    "decimal32": pyarrow.array([decimal.Decimal("-1.5"), None], pyarrow.decimal32(5, 1)),
    "decimal64": pyarrow.array([decimal.Decimal("-9999999999.99"), decimal.Decimal("1.25")], pyarrow.decimal64(12, 2)),
    "prices": pyarrow.array([{"net": [decimal.Decimal("0.125")]}, None], pyarrow.struct({"net": pyarrow.list_(pyarrow.decimal32(4, 3))})),
})
pyarrow.parquet.write_table(table, "rare_types.parquet")
with pyarrow.ipc.new_file("rare_types.arrow", table.schema) as writer:
    writer.write_table(table)

table = pyarrow.table({"a": pyarrow.array([1_772_600_767_000_000_000], pyarrow.timestamp("ns"))})
pyarrow.parquet.write_table(table, "int96.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
