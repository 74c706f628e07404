# The gateway and its Postgres. Copy .env.example to .env first.
# Alone this serves `access: none`; add docker-compose.sandbox.yml for tools.
name: tollgate

services:
  gateway:
    build: .
    env_file: .env
    environment:
      GATEWAY_LISTEN: 0.0.0.0:8080
      GATEWAY_METRICS_LISTEN: 0.0.0.0:9464
      GATEWAY_ADMIN_KEY: ${GATEWAY_ADMIN_KEY:?set it in .env, see .env.example}
      GATEWAY_SECRET_KEY: ${GATEWAY_SECRET_KEY:?set it in .env, see .env.example}
      DATABASE_URL: postgres://tollgate@postgres:5432/tollgate?sslmode=disable
      # Outside the URL, so that it needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env, see .env.example}
    ports:
      - ${PUBLISH_API:-127.0.0.1:8080}:8080
      - ${PUBLISH_METRICS:-127.0.0.1:9464}:9464
    volumes:
      - gateway-data:/var/lib/tollgate
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
    depends_on:
      postgres:
        condition: service_healthy
    # Time for runs in progress to drain.
    stop_grace_period: 90s
    restart: unless-stopped

  postgres:
    image: postgres:17-bookworm
    # A failed statement's log line quotes its values, which may be prompts.
    command: [postgres, --log_min_messages=log, --log_min_error_statement=panic, --log_error_verbosity=terse]
    environment:
      POSTGRES_USER: tollgate
      POSTGRES_DB: tollgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, see .env.example}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --data-checksums
    volumes:
      - postgres-data:/var/lib/postgresql/data
    shm_size: 256m
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tollgate, --dbname=tollgate]
      interval: 2s
      timeout: 3s
      retries: 5
      start_period: 60s
    restart: unless-stopped

volumes:
  gateway-data:
  postgres-data:
