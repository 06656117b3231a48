# Checks the repository that is mounted at /entry:
#   docker run --rm --network none -v "$PWD:/entry:ro" rlsubmit
FROM python:3.11-slim-bookworm

# The mounted repository belongs to another user, which git refuses unless it is told otherwise.
RUN apt-get update && apt-get install -y --no-install-recommends git git-lfs && rm -rf /var/lib/apt/lists/* \
 && git config --system --add safe.directory '*' \
 && useradd --create-home --uid 1000 rlsubmit

COPY . /tmp/source
RUN pip install --no-cache-dir /tmp/source && rm -rf /tmp/source

USER rlsubmit
WORKDIR /entry
ENTRYPOINT ["rlsubmit"]
CMD ["check"]
