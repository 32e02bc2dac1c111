# Rienda on PostgreSQL and Redis, for one host behind a reverse proxy that ends TLS. In this folder:
#
#   (umask 077; echo "POSTGRES_PASSWORD=$(openssl rand -hex 32)" > .env)
#   echo RIENDA_URL=https://rienda.example.com >> .env
#   docker compose up --build --detach
#   docker compose exec web rienda user NAME --admin
#
# Other RIENDA_* settings go in .env too. Agents go in ./agents, as RIENDA_AGENTS=/agents/refunds.py.
name: rienda

x-rienda: &rienda
  build:
    context: ..
    dockerfile: docker/Dockerfile
  env_file:
    - path: .env
      required: false
  environment:
    RIENDA_URL: ${RIENDA_URL:?set it in .env to the address that people open}
    RIENDA_DATABASE_URL: postgresql://rienda@postgres:5432/rienda
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env to a long random string}
    RIENDA_REDIS_URL: redis://redis:6379/0
    RIENDA_LOG_FORMAT: ${RIENDA_LOG_FORMAT:-json}
    # The host's proxy arrives from the gateway of a Docker network, and the port is published to the host alone.
    RIENDA_TRUSTED_PROXIES: ${RIENDA_TRUSTED_PROXIES:-172.16.0.0/12,192.168.0.0/16}
  volumes:
    - home:/var/lib/rienda
    - ./agents:/agents:ro
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *rienda
  restart: unless-stopped
  # Time to finish the calls in hand.
  stop_grace_period: 90s
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  migrate:
    <<: *rienda
    command: [migrate]
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *service
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 30s

  worker:
    <<: *service
    command: [worker]
    deploy:
      replicas: 2

  postgres:
    image: postgres:15
    # Each worker may hold one connection per thread: RIENDA_CONCURRENCY, and a few more.
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: rienda
      POSTGRES_DB: rienda
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env to a long random string}
    volumes:
      - postgres:/var/lib/postgresql/data
    restart: unless-stopped
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers on the socket only, and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rienda]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7
    # Redis carries only hints, so it keeps nothing on disk.
    command: [redis-server, --save, "", --appendonly, "no"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  home:
  postgres:
