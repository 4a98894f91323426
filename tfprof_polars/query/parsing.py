"""Asks DuckDB about a query without running it: the tables that it names, and the columns that it gives."""

import re
import threading
from functools import cache, lru_cache

from tfprof_polars.model.quoting import literal
from tfprof_polars.query.connection import Connection, connect_shared

_TREE = "SELECT json_serialize_sql({}, skip_null := true, skip_empty := true, skip_default := true)"
_TABLE_IN_TREE = re.compile(r'"table_name":"(\w+)"')
_HIDES_NAMES = re.compile(r"(?i)\b(query|query_table|table_info|pragma_\w+)\s*\(")  # They take a name as text.
_turn = threading.Lock()


@lru_cache(maxsize=1024)
def tables_named(sql: str) -> tuple[str, ...]:
    """In lower case. The parser describes only a SELECT, so of any other statement every word is taken."""
    text = sql.encode(errors="replace").decode().replace("\0", " ")  # Running it will tell of such faults.
    with _turn:
        [(tree,)] = _parser().execute(_TREE.format(literal(text))).fetchall()
    is_hidden = tree.startswith('{"error":true') or _HIDES_NAMES.search(sql)
    names = re.findall(r"\w+", sql) if is_hidden else _TABLE_IN_TREE.findall(tree)
    return tuple(dict.fromkeys(map(str.lower, names)))


def described(select: str) -> dict[str, str]:
    """The SQL type of each column of a query that reads no table."""
    with _turn:
        relation = _parser().sql(select)
        return dict(zip(relation.columns, map(str, relation.types), strict=True))


@cache
def _parser() -> Connection:
    return connect_shared()
