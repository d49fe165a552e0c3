# The Celery worker.
FROM python:3.11-slim-bookworm

# torchaudio imports only beside a torch of the same build, so both come from the CPU index.
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch torchaudio

# All four packages must be in the context: a missing one would still build a wheel.
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir "/source[train]" \
    && python -c "import torchaudio, trafolens, trafolens_models, trafolens_services, trafolens_training" \
    && useradd --uid 10001 --user-group --create-home trafolens \
    && install -d -o trafolens -g trafolens /data /data/keys /data/registry /data/uploads /secrets

ENV TRAFOLENS_DATA_DIR=/data
USER 10001:10001
WORKDIR /home/trafolens
CMD ["trafolens", "worker"]
