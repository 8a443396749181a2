"""duplicate_keys.py DIRECTORY: writes a Parquet and an Arrow file whose last row has duplicate keys."""
import os
import sys

import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq

os.chdir(sys.argv[1])
maps = [[("k", 1), ("j", 2)]] * 4999 + [[("k", 1), ("k", 2)]]
map_type = pa.map_(pa.string(), pa.int32())
table = pa.table({
    "map": pa.array(maps, map_type),
    "maps": pa.array([[entries] for entries in maps], pa.list_(map_type)),
    "document": ['{"k": 1, "j": {"k": 2}}'] * 4999 + ['{"k": 1, "k": 2}'],
    "documents": [['{"k": 1, "j": 2}']] * 4999 + [['{"k": 1, "k": 2}']],
})
pq.write_table(table, "orders.parquet")
feather.write_feather(table, "orders.arrow")
