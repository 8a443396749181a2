"""interop.py write|compare DIRECTORY: writes one table in several formats, or compares Coppice's exports with it."""
import glob
import os
import sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

step, directory = sys.argv[1:]
os.chdir(directory)
db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
db.sql("""CREATE TABLE t AS SELECT i::INT AS id, COLUMNS(* EXCLUDE i) FROM (SELECT i FROM range(5000) r(i)) ids LEFT JOIN (SELECT i,
  i * 1000003 - 7 AS n, (i / 100 - 5)::DECIMAL(9, 2) AS price, 'é' || i % 50 AS label, DATE '1960-01-01' + i::INT AS day,
  TIMESTAMP '1969-12-31 23:59:59.5' + to_microseconds(i * 1000001) AS stamp, to_timestamp(i * 86399) AS instant,
  TIME '00:00' + to_microseconds(i * 17000001) AS clock, i % 3 = 0 AS flag, (i % 256 - 128)::TINYINT AS tiny, (i * 13)::USMALLINT AS word,
  (4294967295 - i)::UINTEGER AS unsigned, (18446744073709551615 - i)::UBIGINT AS huge, (i / 7)::FLOAT AS single,
  CASE i WHEN 1 THEN 'inf'::DOUBLE WHEN 2 THEN 'nan'::DOUBLE ELSE i / -3 END AS x,
  (i * 1.0001)::DECIMAL(18, 4) AS medium, (i::DECIMAL(38, 0) * -123456789012345678901234567)::DECIMAL(38, 5) AS wide,
  ['', ' a ', 'a,"b"' || chr(10), md5(i::TEXT)][i % 4 + 1] AS note, unhex(md5(i::TEXT)) AS bytes, md5(i::TEXT)::UUID AS key,
  [i, NULL, -i][:i % 4] AS numbers, ['a b', NULL, i::TEXT][:i % 4] AS words,
  {a: i, b: [{c: 'x' || i}, NULL][:i % 3]} AS tree
  FROM range(5000) r(i) WHERE i % 10 <> 9) rest USING (i) ORDER BY i""")


def write_files():
    for name, options in {
        "v1": "PARQUET_VERSION v1", "v2": "PARQUET_VERSION v2, COMPRESSION zstd, ROW_GROUP_SIZE 2048",
        "lz4": "PARQUET_VERSION v2, COMPRESSION lz4_raw", "gzip": "COMPRESSION gzip",
    }.items():
        db.sql(f"COPY t TO 'duckdb_{name}.parquet' ({options})")
    table = db.sql("FROM t").to_arrow_table()
    pq.write_table(table, "pyarrow_default.parquet")
    pq.write_table(table, "pyarrow_pages.parquet", data_page_version="2.0", data_page_size=512, write_batch_size=100, row_group_size=3000,
                   compression="brotli", use_dictionary=False, write_page_checksum=True, store_decimal_as_integer=True,
                   column_encoding={"n": "DELTA_BINARY_PACKED", "x": "BYTE_STREAM_SPLIT", "note": "DELTA_BYTE_ARRAY", "label": "DELTA_LENGTH_BYTE_ARRAY"})
    for name, column in {
        "label": table["label"].dictionary_encode(), "note": table["note"].cast(pa.large_string()), "stamp": table["stamp"].cast(pa.timestamp("ns")),
        "day": table["day"].cast(pa.date64()), "numbers": table["numbers"].cast(pa.large_list(pa.int64())),
    }.items():
        table = table.set_column(table.schema.get_field_index(name), name, column)
    pq.write_table(table, "pyarrow_types.parquet", compression="none")
    views = table.set_column(table.schema.get_field_index("note"), "note", table["note"].cast(pa.string_view()))
    for name, new, compression, data in [("file.arrow", pa.ipc.new_file, "lz4", table), ("stream.arrows", pa.ipc.new_stream, "zstd", table),
                                         ("views.feather", pa.ipc.new_file, None, views)]:
        with new("pyarrow_" + name, data.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
            writer.write_table(data, max_chunksize=3001)
    print(*sorted(os.listdir()))


def compare_exports():
    db.sql("CREATE TABLE reloaded AS FROM t")
    for name in sorted(glob.glob("export_*")):
        if name.endswith(".csv"):  # PostgreSQL's text formats of bytes and arrays are not DuckDB's
            check_export(name, f"read_csv('{name}', all_varchar = true, allow_quoted_nulls = false)", "* EXCLUDE (bytes, numbers, words)")
        elif name.endswith(".parquet"):
            check_export(name, f"'{name}'")
            check_export(name, register_table(pq.read_table(name)))
        else:
            check_export(name, register_table((pa.ipc.open_stream if name.endswith("s") else pa.ipc.open_file)(name).read_all()))
        print(name)


def register_table(table):
    table.validate(full=True)
    db.register("exported", table)
    return "exported"


def check_export(name, source, columns="*"):
    db.sql(f"DELETE FROM reloaded; INSERT INTO reloaded BY NAME SELECT {columns} FROM (SELECT * REPLACE (tree::JSON AS tree) FROM {source})")
    actual, expected = f"SELECT {columns} FROM reloaded", f"SELECT {columns} FROM t"
    differences = db.sql(f"SELECT COLUMNS(*)::TEXT FROM (({actual} EXCEPT ALL {expected}) UNION ALL ({expected} EXCEPT ALL {actual})) ORDER BY id LIMIT 2").fetchall()
    assert not differences, (name, differences)


{"write": write_files, "compare": compare_exports}[step]()
