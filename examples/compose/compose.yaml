# Two replicas on one PostgreSQL, behind nginx. Put fullchain.pem and key.pem in tls/, set the
# variables below in .env, and run `docker compose up --build`.
name: gatehouse

x-replica: &replica
  build: ../..
  restart: unless-stopped
  stop_grace_period: 40s # calls that are out get 30 s
  read_only: true
  cap_drop: [ALL]
  environment:
    GATEHOUSE_PUBLIC_URL: ${GATEHOUSE_PUBLIC_URL:?the https address of this host}
    GATEHOUSE_KEY: ${GATEHOUSE_KEY:?make one with `openssl rand -base64 32`, and keep a copy}
    # The database is reached only over this project's own network, so it has no TLS.
    GATEHOUSE_STORE: postgres://gatehouse:${POSTGRES_PASSWORD:?make one with `openssl rand -hex 24`}@postgres/gatehouse?sslmode=disable
    GATEHOUSE_TRUSTED_PROXIES: 172.28.74.2
  volumes: ["./project:/project:ro"]
  depends_on:
    postgres: {condition: service_healthy}

services:
  gatehouse-1: *replica
  gatehouse-2: *replica

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: gatehouse
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, gatehouse]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]

  nginx:
    image: nginx:stable
    restart: unless-stopped
    ports: ["443:443"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    networks:
      default: {ipv4_address: 172.28.74.2}
    depends_on:
      gatehouse-1: {condition: service_started, restart: true}
      gatehouse-2: {condition: service_started, restart: true}

networks:
  default:
    ipam:
      config: [{subnet: 172.28.74.0/24, ip_range: 172.28.74.128/25}]

volumes:
  postgres:
