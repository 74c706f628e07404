# The gateway, its Postgres, Prometheus and Grafana. Copy .env.example to .env first.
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
      # env_file would pass these on.
      GRAFANA_ADMIN_PASSWORD: ""
      REPORT_PASSWORD: ""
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

  # Makes Grafana's database role, then exits. It is retried until the gateway has created the views.
  report-role:
    image: postgres:17-bookworm
    user: postgres
    command: [psql, --quiet, --host=postgres, --username=tollgate, --dbname=tollgate, --file=/report-role.sql]
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env, see .env.example}
      REPORT_PASSWORD: ${REPORT_PASSWORD:?set it in .env, see .env.example}
    volumes:
      - ./deploy/report-role.sql:/report-role.sql:ro
    cap_drop: [ALL]
    depends_on: [gateway]
    restart: on-failure

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - ${PUBLISH_PROMETHEUS:-127.0.0.1:9090}:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus-data:/prometheus
    cap_drop: [ALL]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?set it in .env, see .env.example}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/operations.json
      REPORT_PASSWORD: ${REPORT_PASSWORD:?set it in .env, see .env.example}
    ports:
      - ${PUBLISH_GRAFANA:-127.0.0.1:3000}:3000
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-data:/var/lib/grafana
    cap_drop: [ALL]
    depends_on: [prometheus, report-role]
    restart: unless-stopped

volumes:
  gateway-data:
  grafana-data:
  postgres-data:
  prometheus-data:
