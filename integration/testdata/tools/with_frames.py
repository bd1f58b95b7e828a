"""Reads and writes data frames with the library that the argument names, and prints them.

The database is the one in libpq's PG* variables.
"""
import datetime
import os
import sys

URL = "postgresql://{PGUSER}:{PGPASSWORD}@{PGHOST}:{PGPORT}/{PGDATABASE}".format(**os.environ)
SALES = "SELECT * FROM sales ORDER BY id"
VISITS = {
    "city": ["Zürich", None],
    "visits": [3, 4],
    "share": [0.5, None],
    "open": [True, False],
    "day": [datetime.date(2024, 2, 29), None],
}


def with_pandas():
    import pandas
    import sqlalchemy

    def show(frame):
        print(frame.dtypes.astype(str).to_dict(), frame.to_csv(), sep="\n")

    engine = sqlalchemy.create_engine(URL.replace("postgresql:", "postgresql+psycopg2:"))
    show(pandas.read_sql(SALES, engine))
    show(pandas.read_sql_table("sales", engine).sort_values("id", ignore_index=True))
    for existing in "fail", "append", "replace":
        pandas.DataFrame(VISITS).to_sql("pandas_visits", engine, if_exists=existing)
        show(pandas.read_sql('SELECT * FROM pandas_visits ORDER BY "index"', engine))
    print([(index["name"], index["column_names"]) for index in sqlalchemy.inspect(engine).get_indexes("pandas_visits")])
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql("INSERT INTO pandas_visits (visits) VALUES (1)")
            connection.exec_driver_sql("SELECT absent FROM pandas_visits")
    except sqlalchemy.exc.DBAPIError as failure:
        print("the error is", failure.orig.pgcode)


def show_polars(frame):
    print(dict(frame.schema), frame.write_csv(), sep="\n")


def with_adbc():
    import polars

    show_polars(polars.read_database_uri(SALES, URL, engine="adbc"))
    show_polars(polars.read_database_uri("SELECT id FROM sales WHERE id < 0", URL, engine="adbc"))
    for existing in "fail", "append", "replace":
        polars.DataFrame(VISITS).write_database("adbc_visits", URL, engine="adbc", if_table_exists=existing)
        show_polars(polars.read_database_uri("SELECT * FROM adbc_visits ORDER BY visits", URL, engine="adbc"))


def with_connectorx():
    import polars

    show_polars(polars.read_database_uri(SALES, URL))
    show_polars(polars.read_database_uri("SELECT id FROM sales WHERE id < 0", URL))
    show_polars(polars.read_database_uri("SELECT * FROM sales", URL, partition_on="id", partition_num=2).sort("id"))


globals()["with_" + sys.argv[1]]()
