"""Every table of the product, parents first."""

import trafolens.store.fleet_tables
import trafolens.store.journal_tables
import trafolens.store.reading_tables
import trafolens.store.source_tables  # noqa: F401 - these add their tables to the metadata
from trafolens.store.tables import metadata

ALL_TABLES = metadata.sorted_tables
