"""The tables of nsys's SQLite export. It leaves out empty ones, and old versions lack columns."""

import sqlite3
from typing import Any

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
CALLS = "CUPTI_ACTIVITY_KIND_RUNTIME"
GRAPHS = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"


class Tables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.query = connection.execute

    def columns_of(self, table: str) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM pragma_table_info(?)", [table])}

    def count(self, table: str) -> int:
        exists = self.columns_of(table)
        return int(self.query(f"SELECT count(*) FROM {table}").fetchone()[0]) if exists else 0

    def rows(self, table: str, *columns: str) -> list[Any]:
        """Empty if the export lacks any of these columns."""
        if not set(columns) <= self.columns_of(table):
            return []
        return self.query(f"SELECT {', '.join(columns)} FROM {table}").fetchall()

    def status(self) -> str:
        """SQL for what a call returned."""
        return "returnValue" if "returnValue" in self.columns_of(CALLS) else "0"

    def nsys_version(self) -> str | None:
        rows = [
            row
            for table in ("EXPORT_META_DATA", "META_DATA_EXPORT")
            for row in self.rows(table, "name", "value")
        ]
        return dict[str, str](rows).get("EXPORT_PRODUCT_VERSION")

    def driver_version(self) -> str | None:
        """It is "0" where nsys found no driver."""
        system = dict[str, str](self.rows("TARGET_INFO_SYSTEM_ENV", "name", "value"))
        return system.get("NvDriverVersion")
