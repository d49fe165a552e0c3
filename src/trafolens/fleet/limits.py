"""How much the fleet service takes and how long it waits."""

from trafolens.limits import MIB

PUSH_BYTES = 32 * MIB
# Recordings and pictures are kept in the database, as the input of their verdict.
RECORD_FILE_BYTES = 32 * MIB
EXPORT_ROWS = 5_000_000
CHART_POINTS = 800
WEBHOOKS = 20
SOURCES = 200
SOURCE_JSON_BYTES = 8 * MIB
MESSAGE_BYTES = 4 * MIB
UNMAPPED_TAGS = 2_000
OUTPUT_ASSETS = 2_000
MAIL_RECIPIENTS = 50
SENDING_TIMEOUT_S = 10
SENDING_ATTEMPTS = 15
ALERT_NOTES = 200
SHELF_DAYS = 366
# A reader waits this long for new data to be assessed, and not at all for more units than this.
# The rest follows in the background.
CATCH_UP_S = 30
CATCH_UP_UNITS = 20_000
