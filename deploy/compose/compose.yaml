# All of Headroom on one Linux host, with Prometheus and Grafana. See docs/setup/deploy.md.
# The aggregator asks for no credentials here, so every port is published on loopback only.
name: headroom

x-headroom: &headroom
  image: headroom:local
  pull_policy: never
  build: {context: ../.., dockerfile: deploy/Containerfile}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: headroom
      POSTGRES_PASSWORD: ${HEADROOM_PASSWORD:?choose a password for Postgres and Grafana}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, headroom]
      interval: 2s
      retries: 60

  aggregator:
    <<: *headroom
    command: [serve, "--http-address=:19411", "--grpc-address=:19412", --insecure]
    environment:
      HEADROOM_DATABASE_URL: postgres://headroom@postgres/headroom?sslmode=disable
      PGPASSWORD: ${HEADROOM_PASSWORD}
    depends_on:
      postgres: {condition: service_healthy}
    tmpfs: [/tmp]
    ports: ["127.0.0.1:19411:19411", "127.0.0.1:19412:19412"]
    stop_grace_period: 20s

  exporter:
    <<: *headroom
    image: headroom-exporter:local
    entrypoint: [/usr/local/bin/headroom-exporter]
    command: [--root=/host, --node-name=localhost, "--web.listen-address=:19410", "--aggregator=aggregator:19412"]
    user: "0:0"
    volumes:
      - exporter:/var/lib/headroom-exporter
      - /sys:/host/sys:ro
      - /sys/fs/cgroup:/host/sys/fs/cgroup:ro
      - /proc:/host/proc:ro
      # These two give containers their names. Docker's socket stays out of reach.
      - /run/docker/runtime-runc:/host/run/docker/runtime-runc:ro
      - /var/lib/docker/containers:/host/var/lib/docker/containers:ro,rslave

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - prometheus:/prometheus
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/headroom/files/rules:/etc/prometheus/rules:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.4.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${HEADROOM_PASSWORD}
      PROMETHEUS_URL: http://prometheus:9090
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../helm/headroom/files/dashboards:/var/lib/grafana/dashboards/headroom:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  postgres:
  exporter:
  prometheus:
