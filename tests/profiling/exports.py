"""Small exports in the profilers' own layouts."""

import csv
import io
import sqlite3
import sys
from contextlib import closing
from dataclasses import fields

from warpmill.profiling.table import Labels

EXEC_HEADINGS = [
    *("API Start (ns)", "API Dur (ns)", "Queue Start (ns)", "Queue Dur (ns)"),
    *("Kernel Start (ns)", "Kernel Dur (ns)", "Total Dur (ns)", "PID", "TID", "DevId"),
    *("API Function", "GridXYZ", "BlockXYZ", "Kernel Name"),
]
GEMM = "void gemm<float, (int)4>(const float *, int)"

# Runs the program, and passes off the file that $DATABASE names as its report and its export.
NSYS_STAND_IN = """
import os, shutil, subprocess, sys
verb, *rest = sys.argv[1:]
options = {}
while rest and rest[0].startswith("--"):
    key, _, value = rest.pop(0).partition("=")
    options[key] = value
if verb == "profile":
    if status := subprocess.call(rest, start_new_session=True):
        sys.exit(status)
    report = options["--output"].replace("%%", "%")
    if os.environ.get("NO_IMPORTER"):
        open(report.replace(".nsys-rep", ".qdstrm"), "w").close()
    else:
        shutil.copy(os.environ.get("DATABASE", os.devnull), report)
elif verb == "export":
    shutil.copy(os.environ["DATABASE"], options["--output"])
elif verb == "stats":
    print(open(os.environ[options["--report"]]).read(), end="")
"""


def script(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{sys.executable}\n{source}")
    path.chmod(0o755)
    return path


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def exec_row(call, duration, name="k()", *, pid=7, function="cudaLaunchKernel", start=None, grid=2):
    start = call + 50 if start is None else start
    times = [call, 20, "", "", start, duration, duration + 50]
    return [*times, pid, pid, 0, function, f"{grid:4}    3    1", " 128    1    1", name]


def exec_trace(rows, **dialect):
    return as_csv([EXEC_HEADINGS, *rows], **dialect)


def columns(table):
    """A table as plain lists, to compare."""
    plain = {}
    for field in fields(table):
        column = getattr(table, field.name)
        if isinstance(column, Labels):
            plain[field.name] = [column[row] for row in range(len(table))]
        elif column is not None:
            plain[field.name] = column.tolist()
    return plain


class Database:
    """The tables of nsys's SQLite export that matter here, with the columns that do."""

    _SCHEMA = """
        CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT UNIQUE);
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, correlationId,
            globalPid, demangledName, mangledName, gridX, gridY, gridZ, blockX, blockY, blockZ,
            graphNodeId);
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId,
            returnValue);
        CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end);
        CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid, textId);
        CREATE TABLE TARGET_INFO_GPU (id, name);
        CREATE TABLE TARGET_INFO_SYSTEM_ENV (name, value);
        CREATE TABLE META_DATA_EXPORT (name, value);
        INSERT INTO TARGET_INFO_GPU VALUES (0, 'NVIDIA H100'), (1, 'an idle GPU');
        INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('Hostname', 'node7'), ('NvDriverVersion', '580');
        INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_PRODUCT_VERSION', '2025.3.2.0');
    """

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")
        self.connection.executescript(self._SCHEMA)

    def insert(self, table, *values):
        self.connection.execute(
            f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})", values
        )

    def string(self, text):
        self.connection.execute("INSERT OR IGNORE INTO StringIds (value) VALUES (?)", [text])
        query = "SELECT id FROM StringIds WHERE value = ?"
        return self.connection.execute(query, [text]).fetchone()[0]

    @staticmethod
    def thread(pid, tid=None):
        return 1 << 48 | pid << 24 | (pid if tid is None else tid)

    def call(
        self, time, correlation, function="cudaLaunchKernel_v7000", pid=70, tid=None, status=0
    ):
        row = (time, time + 5, self.thread(pid, tid), correlation, self.string(function), status)
        self.insert("CUPTI_ACTIVITY_KIND_RUNTIME", *row)

    def kernel(self, start, correlation, name, duration=100, pid=70, stream=7, node=None):
        place = (0, stream, correlation, self.thread(pid, 0))
        names = (self.string(f"{name}()"), self.string(f"_Z{name}"))
        row = (start, start + duration, *place, *names, 2, 3, 1, 128, 1, 1, node)
        self.insert("CUPTI_ACTIVITY_KIND_KERNEL", *row)

    def launch(self, time, name="k", duration=100, pid=70, tid=None):
        self.call(time, time, pid=pid, tid=tid)
        self.kernel(time + 50, time, name, duration, pid)

    def range(self, start, end, text, pid=70, tid=None, kind=59, registered=False):
        text, text_id = (None, self.string(text)) if registered else (text, None)
        self.insert("NVTX_EVENTS", start, end, kind, text, self.thread(pid, tid), text_id)

    def save(self, path):
        self.connection.commit()
        with closing(self.connection), closing(sqlite3.connect(path)) as copy:
            self.connection.backup(copy)
        return path
