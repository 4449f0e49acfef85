# See docs/operations.md. Set POSTGRES_PASSWORD, and INFLUENCE_INPUT to the folder with your posts.
name: influence

x-image: &image
  build:
    context: ..
    dockerfile: infra/Dockerfile
  restart: unless-stopped

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password, of letters and digits}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, prefect]
      interval: 5s
      retries: 20

  server:
    <<: *image
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@postgres/prefect
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/influence/ui
    ports:
      - 127.0.0.1:4200:4200 # the server has no login, so only this machine may reach it
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 40

  worker:
    <<: *image
    command: [influence, schedule, --worker, --store, store, --config, input/influence.toml]
    environment:
      PREFECT_API_URL: http://server:4200/api
    env_file:
      - path: secrets.env # the crawlers' tokens
        required: false
    volumes:
      - ${INFLUENCE_INPUT:?name the folder with your posts and influence.toml}:/data/input:ro
      - store:/data/store
      - pseudonym-key:/home/influence/.config/influence # apart, so that the store can be shared without it
    depends_on:
      server:
        condition: service_healthy

volumes:
  postgres:
  pseudonym-key:
  store:
