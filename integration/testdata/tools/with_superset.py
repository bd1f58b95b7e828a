"""Drives Superset's REST API as its pages do, and prints what a user would see.

Superset runs in this process, so it listens nowhere. The database is the one in libpq's PG* variables.
"""
import contextlib
import io
import logging
import os
import secrets
import sys
import warnings

warnings.simplefilter("ignore")
os.environ.update(SUPERSET_HOME=os.getcwd(), SUPERSET_SECRET_KEY=secrets.token_hex())
os.environ["SUPERSET_CONFIG_PATH"] = os.path.abspath("superset_config.py")
with open("superset_config.py", "w") as config:
    config.write("""
WTF_CSRF_ENABLED = False
SCARF_ANALYTICS = False
FEATURE_FLAGS = {"ESTIMATE_QUERY_COST": True}
""")
logging.disable(logging.WARNING)

with contextlib.redirect_stdout(sys.stderr):
    from superset.app import create_app

    app = create_app()
with app.app_context():
    from superset import appbuilder, db, security_manager

    # This is what `superset db upgrade` arrives at, without the years of migrations.
    appbuilder.sm.user_model.metadata.create_all(db.engine)
    appbuilder.add_permissions(update_perms=True)
    admin = security_manager.find_role("Admin")
    security_manager.create_custom_permissions()
    admin.permissions = db.session.query(security_manager.permissionview_model).all()
    analyst = security_manager.add_user("analyst", "An", "Analyst", "analyst@localhost", admin, "secret").id

browser = app.test_client()
login = browser.post("/api/v1/security/login", json={"username": "analyst", "password": "secret", "provider": "db"})
browser.environ_base["HTTP_AUTHORIZATION"] = "Bearer " + login.json["access_token"]
with browser.session_transaction() as cookie:  # some of the API wants this too
    cookie["_user_id"] = str(analyst)


def api(method, path, **request):
    response = browser.open("/api/v1/" + path, method=method, **request)
    assert response.status_code < 300, f"{path}: {response.status_code} {response.text}"
    return response.json


schema = os.environ["PGDATABASE"]
source = {
    "database_name": "shop",
    "sqlalchemy_uri": "postgresql://{PGUSER}:{PGPASSWORD}@{PGHOST}:{PGPORT}/{PGDATABASE}".format(**os.environ),
}
api("POST", "database/test_connection/", json=source)
database = api("POST", "database/", json={**source, "allow_file_upload": True})["id"]
assert schema in api("GET", f"database/{database}/schemas/")["result"]
tables = api("GET", f"database/{database}/tables/?q=(schema_name:{schema})")["result"]
print("tables", sorted((table["value"], table["type"]) for table in tables))

dataset = api("POST", "dataset/", json={"database": database, "schema": schema, "table_name": "sales"})["id"]
api("PUT", f"dataset/{dataset}/refresh")
described = api("GET", f"dataset/{dataset}")["result"]
print("columns", sorted((column["column_name"], column["type"]) for column in described["columns"]))


def chart(dataset, **query):
    request = {"datasource": {"id": dataset, "type": "table"}, "queries": [query], "force": True}
    rows = api("POST", "chart/data", json=request)["result"][0]["data"]
    return sorted((list(row.values()) for row in rows), key=repr)


def metric(aggregate, column):
    return {"expressionType": "SIMPLE", "aggregate": aggregate, "column": {"column_name": column}, "label": aggregate}


for grain, _ in described["time_grain_sqla"]:
    axis = {"columnType": "BASE_AXIS", "sqlExpression": "sold", "label": "sold", "timeGrain": grain}
    during = {"col": "sold", "op": "TEMPORAL_RANGE", "val": "2023-01-01 : 2025-01-01"}
    print(grain, chart(dataset, columns=[axis], metrics=[metric("SUM", "price")], filters=[during]))
print("by shop", chart(
    dataset, columns=["shop"], metrics=["count", metric("AVG", "price"), metric("COUNT_DISTINCT", "id")],
    filters=[{"col": "shop", "op": "ILIKE", "val": "%o%"}]))
print("top series", chart(
    dataset, columns=["shop", "id"], metrics=["count"], series_columns=["shop"], series_limit=1))

dearest = "SELECT shop, max(price) FROM sales GROUP BY 1 ORDER BY 1"
question = {"database_id": database, "schema": schema, "sql": dearest}
print("SQL Lab", api("POST", "sqllab/execute/", json=question)["data"])
print("estimate", list(api("POST", "sqllab/estimate/", json=question)["result"][0]))

for existing in "fail", "append", "replace":
    api("POST", f"database/{database}/csv_upload/", data={
        "file": (io.BytesIO("city,day,visits\nZürich,2024-02-29,3\nOslo,2024-03-01,\n".encode()), "visits.csv"),
        "table_name": "visits", "schema": schema, "already_exists": existing,
        "column_dates": "day", "dataframe_index": "true", "index_label": "line",
    })
    rows = api("POST", "sqllab/execute/", json={**question, "sql": "SELECT * FROM visits ORDER BY line"})["data"]
    print("upload", existing, rows)
