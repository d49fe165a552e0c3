"""Every table of the product, parents first."""

from trafolens.store.tables import metadata

ALL_TABLES = metadata.sorted_tables
