"""Refuses a query that cannot mean what it says, and warns of one that may not."""

from mango.core.query import Query, QueryWarning
from mango.mql.probe import Probe
from mango.mql.shape.trace import trace
from mango.mql.validate.constants import check_constants
from mango.mql.validate.fields import check_fields
from mango.mql.validate.structure import check_structure
from mango.nosql_runner import NoSQLRunner
from mango.schema.view import SchemaView


async def validate_query(
    query: Query, schema: SchemaView, reader: NoSQLRunner
) -> tuple[QueryWarning, ...]:
    """Raises `QueryError` for an unknown collection or field. An unknown shape passes."""
    sites = await trace(query, schema)
    warnings = [
        *await check_fields(sites, Probe(reader)),
        *check_constants(sites),
        *check_structure(sites),
    ]
    return tuple(dict.fromkeys(warnings))
