#!/bin/sh
# Usage: redis.sh PASSWORD_FILE [REDIS_OPTION...]
set -eu
password_file=$1
shift
until [ -r "$password_file" ]; do sleep 0.2; done

# Redis keeps nothing on disk: the job table is the record, and lost messages are sent again.
exec redis-server - "$@" <<END
requirepass $(cat "$password_file")
save ""
END
