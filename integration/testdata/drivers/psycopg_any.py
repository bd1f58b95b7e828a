"""Drives clickrunner with the psycopg module named on the command line."""
import datetime
import decimal
import importlib
import io
import json
import os
import sys

driver = importlib.import_module(sys.argv[1])
old = driver.__name__ == "psycopg2"
database = os.environ["PGDATABASE"]


def copy(cursor, sql, text):
    if old:
        cursor.copy_expert(sql, io.StringIO(text))
    else:
        with cursor.copy(sql) as target:
            target.write(text)


conn = driver.connect("")
cursor = conn.cursor()
queue = "INSERT INTO r (query, database) VALUES (%s, %s)"
cursor.execute(queue, ("INSERT INTO sink VALUES (1000)", database))
conn.rollback()
cursor.executemany(queue, [(f"INSERT INTO sink VALUES ({i})", database) for i in range(1, 11)])
copy(cursor, "COPY r (query, database) FROM STDIN", f"INSERT INTO sink VALUES (11)\t{database}\n")
conn.commit()
cursor.execute("SYSTEM WAIT QUERY RUNNER r STRICT")
cursor.execute("SELECT status, count(*) FROM system.query_runner_log WHERE database = %s GROUP BY 1", (database,))
print("history", *cursor.fetchone())

copy(cursor, "COPY bulk FROM STDIN", "".join(f"{i}\tnote {i}\n" for i in range(1, 1001)))
conn.commit()
with conn.cursor("stream") as named:
    named.itersize = 64
    named.execute("SELECT id FROM bulk WHERE id > %s", (0,))
    print("streamed", sum(row[0] for row in named))

for run in range(8):
    if old:
        cursor.execute("SELECT * FROM sample")
    else:
        cursor.execute("SELECT * FROM sample", binary=run % 2 == 1)
    row = dict(zip((column[0] for column in cursor.description), cursor.fetchone()))
    assert row["u64"] == 2**64 - 1 and row["flag"] is True and row["missing"] is None, row
    assert row["price"] == decimal.Decimal("-1234567890123456789012345678.0123456789"), row
    assert row["second"] == datetime.datetime(2024, 2, 28, 16, 2, 3, tzinfo=datetime.timezone.utc), row
    assert row["texts"] == ["a,b", None, '"{\\}', ""] and row["pair"] == {"a": 1, "b": "x"}, row
    values = [json.dumps(value) if isinstance(value, dict) else value for value in row.values()]
    cursor.execute(f"INSERT INTO copied VALUES ({', '.join(['%s'] * len(values))})", values)
    assert cursor.rowcount == 1
conn.commit()

try:
    cursor.execute("SELECT * FROM absent")
except driver.Error as error:
    print("error", error.diag.sqlstate)
conn.rollback()
conn.close()
