# A worker for Dask, or for Flink, Spark and Dataflow. Build it from the repository's root:
#   docker build -f deploy/Dockerfile -t scenemill .
# For GPUs add --build-arg SPEC=environment-cuda.yml.
FROM mambaorg/micromamba:2
ARG SPEC=environment.yml
ENV PATH=/opt/conda/bin:$PATH

COPY --chown=$MAMBA_USER:$MAMBA_USER $SPEC /tmp/environment.yml
# The override lets the CUDA packages be chosen on a builder that has no GPU.
RUN CONDA_OVERRIDE_CUDA=12.9 micromamba install --yes --name base --file /tmp/environment.yml \
    && micromamba clean --all --yes

COPY --chown=$MAMBA_USER:$MAMBA_USER . /tmp/scenemill
RUN python -m pip install --no-deps --no-build-isolation /tmp/scenemill

# Beam's portable runners start a worker through this program. For Dask, override the entry point.
COPY --from=apache/beam_python3.12_sdk:2.79.0 /opt/apache/beam /opt/apache/beam
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
ENTRYPOINT ["/opt/apache/beam/boot"]
