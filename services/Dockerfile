# Every service, and the init step. It holds no torch.
FROM python:3.11-slim-bookworm

# All four packages must be in the context: a missing one would still build a wheel.
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir /source \
    && python -c "import trafolens, trafolens_models, trafolens_services, trafolens_training" \
    && useradd --uid 10001 --user-group --create-home trafolens \
    && install -d -o trafolens -g trafolens /data /data/keys /data/registry /data/uploads /secrets

ENV TRAFOLENS_DATA_DIR=/data
USER 10001:10001
WORKDIR /home/trafolens
EXPOSE 8000
CMD ["trafolens", "serve", "--host", "0.0.0.0"]
