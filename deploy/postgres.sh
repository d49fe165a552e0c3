#!/bin/sh
# Usage: postgres.sh PASSWORD_FILE [POSTGRES_OPTION...]
set -eu
password_file=$1
shift
until [ -r "$password_file" ]; do sleep 0.2; done

if [ ! -d "$PGDATA" ]; then
  # Made aside and renamed, so that a stop half way leaves no broken cluster.
  rm -rf "$PGDATA.new"
  initdb --pgdata "$PGDATA.new" --username trafolens --pwfile "$password_file" --auth scram-sha-256 \
    --encoding UTF8 --locale C.UTF-8
  echo "host all all all scram-sha-256" >>"$PGDATA.new/pg_hba.conf"
  mv "$PGDATA.new" "$PGDATA"
fi
exec postgres -c unix_socket_directories= -c max_connections=300 "$@"
