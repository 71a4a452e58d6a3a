# Two images from one file: `--target cpu` and `--target cuda`. Build from the repository's root.
FROM python:3.11.13-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/src/constraints.txt PYTHONUNBUFFERED=1
ENV GEMREC_HOME=/var/lib/gemrec HF_HOME=/var/lib/gemrec/huggingface
RUN useradd --create-home --uid 10001 gemrec \
    && install --directory --owner gemrec /var/lib/gemrec /var/lib/mlflow
COPY constraints.txt /src/

FROM base AS cpu
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch
COPY pyproject.toml README.md /src/
COPY gemrec /src/gemrec
RUN pip install "/src[postgres]"
USER gemrec
WORKDIR /home/gemrec

# PyPI's torch brings the CUDA libraries along. The host supplies the driver.
FROM base AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN pip install torch
COPY pyproject.toml README.md /src/
COPY gemrec /src/gemrec
RUN pip install /src
USER gemrec
WORKDIR /home/gemrec
