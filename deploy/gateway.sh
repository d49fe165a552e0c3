#!/bin/sh
# Fills in gateway.conf from the GATEWAY_* variables and starts nginx.
set -eu
GATEWAY_RESOLVER=${GATEWAY_RESOLVER:-$(awk '$1 == "nameserver" { print $2; exit }' /etc/resolv.conf)}
GATEWAY_TLS=
if [ -s "$GATEWAY_TLS_PEM" ]; then
  GATEWAY_LISTEN="$GATEWAY_LISTEN ssl"
  GATEWAY_TLS="ssl_certificate $GATEWAY_TLS_PEM; ssl_certificate_key $GATEWAY_TLS_PEM;"
fi
export GATEWAY_RESOLVER GATEWAY_LISTEN GATEWAY_TLS

envsubst '$GATEWAY_LISTEN $GATEWAY_OPENAPI $GATEWAY_RESOLVER $GATEWAY_TLS $GATEWAY_WORK_DIR' \
  <"$(dirname "$0")/gateway.conf" >"$GATEWAY_WORK_DIR/nginx.conf"
# nginx will not listen on the socket file that a killed run left.
rm -f "$GATEWAY_WORK_DIR/health.sock"
exec nginx -e stderr -c "$GATEWAY_WORK_DIR/nginx.conf"
