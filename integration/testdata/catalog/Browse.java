import java.sql.*;
import java.util.ArrayList;

/** Prints what pgjdbc's DatabaseMetaData finds. */
public class Browse {
    public static void main(String[] args) throws Exception {
        String schema = System.getenv("PGDATABASE");
        String url = "jdbc:postgresql://" + System.getenv("PGHOST") + ":" + System.getenv("PGPORT") + "/" + schema;
        try (Connection conn = DriverManager.getConnection(url, System.getenv("PGUSER"), System.getenv("PGPASSWORD"))) {
            DatabaseMetaData meta = conn.getMetaData();
            System.out.println(conn.getSchema() + " " + meta.getMaxColumnNameLength() + " " + meta.getSQLKeywords().contains("ilike"));
            print("schemas", meta.getSchemas(null, schema), "TABLE_SCHEM");
            print("tables", meta.getTables(null, schema, "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE", "REMARKS");
            print("columns", meta.getColumns(null, schema, "orders", "%"), "ORDINAL_POSITION", "COLUMN_NAME", "DATA_TYPE", "TYPE_NAME",
                "COLUMN_SIZE", "DECIMAL_DIGITS", "IS_NULLABLE", "COLUMN_DEF", "IS_GENERATEDCOLUMN", "REMARKS");
            print("primary keys", meta.getPrimaryKeys(null, schema, "orders"), "COLUMN_NAME");
            print("foreign keys", meta.getImportedKeys(null, schema, "orders"), "FK_NAME");
            print("row identifiers", meta.getBestRowIdentifier(null, schema, "orders", 0, true), "COLUMN_NAME");
            print("indexes", meta.getIndexInfo(null, schema, "orders", false, true), "INDEX_NAME", "NON_UNIQUE", "COLUMN_NAME", "ASC_OR_DESC");
            print("privileges", meta.getTablePrivileges(null, schema, "jobs"), "GRANTEE", "PRIVILEGE");
            print("functions", meta.getFunctions(null, "pg_catalog", "version"), "FUNCTION_NAME");
            print("procedures", meta.getProcedures(null, schema, "%"), "PROCEDURE_NAME");
            print("own types", meta.getUDTs(null, schema, "%", null), "TYPE_NAME");
            for (ResultSet types = meta.getTypeInfo(); types.next(); ) {
                if (types.getString("TYPE_NAME").endsWith("int8")) {
                    System.out.println(types.getString("TYPE_NAME") + " " + types.getInt("DATA_TYPE"));
                }
            }
        }
    }

    static void print(String title, ResultSet rows, String... columns) throws SQLException {
        System.out.println(title + ":");
        while (rows.next()) {
            var values = new ArrayList<String>();
            for (String column : columns) {
                values.add(rows.getString(column));
            }
            System.out.println("  " + String.join("|", values));
        }
    }
}
