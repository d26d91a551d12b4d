# Two workers and their PostgreSQL. It passes Compose's schema, but was written without a container engine to run it on.
#
# Put these in deploy/.env, with the forge's token and any other variable from docs/service.md:
#   RG_WEBHOOK_SECRET=...   POSTGRES_PASSWORD=... (letters and digits)   RG_REPOS=OWNER/*
# Then:  docker compose -f deploy/compose.yaml up --build --detach
name: releaseguard

services:
  worker:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: "[server]"
    command: [analyzer, serve, --host, 0.0.0.0]
    env_file: .env
    environment:
      RG_WEBHOOK_SECRET: ${RG_WEBHOOK_SECRET:?Set it in deploy/.env}
      POSTGRES_URL: postgresql://releaseguard:${POSTGRES_PASSWORD:?Set it in deploy/.env}@database/releaseguard
    deploy:
      replicas: 2
    # On loopback, for a proxy that adds TLS and passes on only the webhooks.
    ports: ["127.0.0.1:8080-8081:8080"]
    volumes: ["clones:/home/releaseguard"]
    depends_on:
      database:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz', timeout=8)"]
      interval: 15s
      start_period: 30s
    init: true
    restart: unless-stopped
    stop_grace_period: 35s

  database:
    image: postgres:18
    environment:
      POSTGRES_USER: releaseguard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, releaseguard]
      interval: 5s
    restart: unless-stopped

volumes:
  clones:
  database:
