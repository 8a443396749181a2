"""Takes a port, an sslmode and queries. Prints the columns of the view purchases, then a line for each query."""
import sys

import pyodbc

port, sslmode, *queries = sys.argv[1:]
sys.stdout.reconfigure(encoding="utf-8")
address = f"Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={port};Database=postgres;UID=bi;PWD=secret;SSLmode={sslmode};"
# The driver can prepare a statement, wrap it in a cursor, or write the parameters into its text.
cursors = [pyodbc.connect(address + way).cursor() for way in ("", "UseDeclareFetch=1;Fetch=1", "UseServerSidePrepare=0")]


def answer(cursor, query):
    try:
        return ";".join("|".join("" if cell is None else str(cell) for cell in row) for row in cursor.execute(query, 1))
    except pyodbc.Error as error:
        return error.args[0]
    finally:
        cursor.rollback()


print(",".join(column.column_name for column in cursors[0].columns("purchases")))
for query in queries:
    print(" or ".join({answer(cursor, query) for cursor in cursors}))
