# Build from the repository's root: docker build -f infra/Dockerfile .
FROM python:3.12-slim

ENV DO_NOT_TRACK=1 PREFECT_SERVER_ANALYTICS_ENABLED=false PYTHONUNBUFFERED=1

COPY . /source
RUN pip install --no-cache-dir --constraint /source/infra/constraints.txt "/source[dask,s3]" \
    && rm -r /source \
    && useradd --create-home --uid 1000 influence \
    && install -d -o influence /data /data/store /home/influence/.config \
    && install -d -o influence -m 700 /home/influence/.config/influence

USER influence
WORKDIR /data
CMD ["influence", "--help"]
