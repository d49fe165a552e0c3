# Every service, and the init step. It holds no torch.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim-bookworm
FROM $BASE_IMAGE

# All four packages must be in the context: a missing one would still build a wheel.
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[opcua]" \
    && python -c "import trafolens, trafolens_models, trafolens_services, trafolens_training" \
    && useradd --uid 10001 --user-group --create-home trafolens \
    && install -d -o trafolens -g trafolens /data /data/connector /data/init /data/keys /data/registry /data/uploads /secrets

ENV TRAFOLENS_DATA_DIR=/data
USER 10001:10001
WORKDIR /home/trafolens
EXPOSE 8000
CMD ["trafolens", "serve", "--host", "0.0.0.0"]
