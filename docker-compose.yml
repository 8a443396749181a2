# docker compose up                        the demo model: psql -h 127.0.0.1 -U postgres (password: coppice)
# docker compose --profile monitoring up   also Prometheus, at http://127.0.0.1:9090
services:
  coppice:
    build: .
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-coppice}
      COPPICE_DEMO: "true"
      COPPICE_HTTP: ":9432"
    ports:
      - 127.0.0.1:${COPPICE_PORT:-5432}:5432
      - 127.0.0.1:9432:9432
    volumes:
      - data:/var/lib/postgresql/data

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    depends_on:
      coppice:
        condition: service_healthy
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./examples/monitoring:/etc/prometheus:ro

volumes:
  data:
