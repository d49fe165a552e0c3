# `docker compose up` needs no setting. docs/deployment.md lists those that it takes.
name: trafolens

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-backend-settings: &backend-settings
  TRAFOLENS_DATA_DIR: /data
  TRAFOLENS_DATABASE_URL: "postgresql+psycopg://trafolens:{password}@postgres:5432/postgres"
  TRAFOLENS_BROKER_URL: "redis://:{password}@redis:6379/0"
  TRAFOLENS_PASSWORD_FILE: /secrets/password
  TRAFOLENS_SMTP_PASSWORD_FILE: /secrets/smtp-password

x-initialised: &initialised
  init: {condition: service_completed_successfully}

x-queueing: &queueing
  <<: *initialised
  redis: {condition: service_started}

# Inference needs neither the database nor Redis, and gets no password for them.
x-inference: &inference
  <<: *confined
  build: {context: ., dockerfile: services/Dockerfile}
  init: true
  depends_on: *initialised
  stop_grace_period: 30s
  environment:
    TRAFOLENS_DATA_DIR: /data
  volumes: ["registry:/data/registry:ro", "keys:/data/keys:ro"]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
    interval: 10s
    start_period: 120s

services:
  gateway:
    <<: *confined
    image: nginxinc/nginx-unprivileged:stable-alpine
    user: "101:101"
    entrypoint: []
    command: [sh, /deploy/gateway.sh]
    depends_on: *initialised
    environment:
      GATEWAY_LISTEN: "0.0.0.0:8000"
      GATEWAY_WORK_DIR: /tmp
      GATEWAY_OPENAPI: /openapi/trafolens.json
      GATEWAY_TLS_PEM: /secrets/tls.pem
    ports: ["${TRAFOLENS_PUBLISH:-127.0.0.1:8000}:8000"]
    volumes:
      - ./deploy:/deploy:ro
      - ./openapi:/openapi:ro
      # In the short form, a relative path would be taken for a volume's name.
      - type: bind
        source: "${TRAFOLENS_TLS_PEM:-/dev/null}"
        target: /secrets/tls.pem
        read_only: true
        bind: {create_host_path: false}
    healthcheck:
      test: [CMD, curl, -fsS, --unix-socket, /tmp/health.sock, "http://localhost/"]
      interval: 10s

  init:
    <<: *confined
    build: {context: ., dockerfile: services/Dockerfile}
    restart: "no"
    command: [trafolens, init]
    # Started, not healthy: it waits for the password that init makes.
    depends_on: [postgres]
    environment: *backend-settings
    volumes:
      - secrets:/secrets
      - keys:/data/keys
      - registry:/data/registry
      - uploads:/data/uploads
      - first-key:/data/init

  dga:
    <<: *inference
    command: [trafolens, serve, dga, --host, 0.0.0.0]

  oltc:
    <<: *inference
    command: [trafolens, serve, oltc, --host, 0.0.0.0]

  inrush:
    <<: *inference
    command: [trafolens, serve, inrush, --host, 0.0.0.0]

  thermal:
    <<: *inference
    command: [trafolens, serve, thermal, --host, 0.0.0.0]

  fleet:
    <<: *inference
    command: [trafolens, serve, fleet, --host, 0.0.0.0]
    environment: *backend-settings
    volumes: ["secrets:/secrets:ro", "keys:/data/keys:ro", "registry:/data/registry:ro", "uploads:/data/uploads"]

  # Idle until an administrator adds a source or an output.
  connector:
    <<: *inference
    command: [trafolens, serve, connector, --host, 0.0.0.0]
    environment: *backend-settings
    volumes: ["secrets:/secrets:ro", "keys:/data/keys:ro", "registry:/data/registry:ro", "connector:/data/connector"]

  modelops:
    <<: *inference
    command: [trafolens, serve, modelops, --host, 0.0.0.0]
    depends_on: *queueing
    environment: *backend-settings
    volumes: ["secrets:/secrets:ro", "keys:/data/keys:ro", "registry:/data/registry", "uploads:/data/uploads"]

  worker:
    <<: *confined
    build: {context: ., dockerfile: training/Dockerfile}
    init: true
    command: [trafolens, worker, --heartbeat-file, /tmp/heartbeat]
    depends_on: *queueing
    environment: *backend-settings
    volumes: ["secrets:/secrets:ro", "registry:/data/registry", "uploads:/data/uploads:ro"]
    healthcheck:
      test: [CMD-SHELL, "find /tmp/heartbeat -mmin -1 | grep -q ."]
      interval: 30s
      start_period: 60s

  # These two wait for the password that init makes, and read it through init's group.
  postgres:
    <<: *confined
    image: postgres:15-bookworm
    user: postgres
    group_add: ["10001"]
    entrypoint: []
    command: [sh, /deploy/postgres.sh, /secrets/password, -c, listen_addresses=0.0.0.0]
    environment:
      PGDATA: /var/lib/postgresql/data/cluster
    volumes: ["./deploy:/deploy:ro", "secrets:/secrets:ro,nocopy", "database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, trafolens, --dbname, postgres]
      interval: 10s
      start_period: 60s

  redis:
    <<: *confined
    image: redis:7.2-bookworm
    user: redis
    group_add: ["10001"]
    entrypoint: []
    command: [sh, /deploy/redis.sh, /secrets/password, --bind, 0.0.0.0]
    volumes: ["./deploy:/deploy:ro", "secrets:/secrets:ro,nocopy"]
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/password) redis-cli -h 127.0.0.1 ping | grep -q PONG"]
      interval: 10s
      start_period: 60s

volumes:
  connector:
  database:
  first-key:
  keys:
  registry:
  secrets:
  uploads:
