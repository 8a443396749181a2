"""reflect.py URL [TABLE]: prints the time in milliseconds to reflect TABLE, or all tables, then a digest of the result."""
import gc
import sys
import time
import zlib

import sqlalchemy
from sqlalchemy.schema import CreateTable

url, *table_names = sys.argv[1:]
engine = sqlalchemy.create_engine(url.replace("postgres://", "postgresql+psycopg2://"))
gc.disable()  # garbage collection pauses would dominate the measurement
with engine.connect() as connection:
    times = []
    for run in range(5 if table_names else 1):
        metadata = sqlalchemy.MetaData()
        start = time.perf_counter()
        if table_names:
            sqlalchemy.Table(table_names[0], metadata, autoload_with=connection)
        else:
            metadata.reflect(connection)
        times.append(1000 * (time.perf_counter() - start))
words = sorted(word.strip(",") for table in metadata.tables.values() for word in str(CreateTable(table).compile(engine)).split())
print(min(times), len(metadata.tables), "tables", zlib.crc32(" ".join(words).encode()))
