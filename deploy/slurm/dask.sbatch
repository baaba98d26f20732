#!/usr/bin/env bash
# Runs a recipe up to a stage on Dask, with one worker for each GPU:
#   sbatch deploy/slurm/dask.sbatch RECIPE RUN_FOLDER STAGE
#SBATCH --job-name=scenemill-dask
#SBATCH --ntasks=8
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=4G
#SBATCH --time=04:00:00
set -euo pipefail
recipe=$1 out=$2 stage=$3

host=$(hostname)
port=$((20000 + SLURM_JOB_ID % 10000))
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
dask scheduler --host "$host" --port "$port" --no-dashboard --dashboard-address 127.0.0.1:0 &
# One thread: a worker runs one shard at a time, and keeps one detector on its GPU.
srun dask worker "tcp://$host:$port" --nthreads 1 --no-nanny --memory-limit 0 --no-dashboard &

scenemill run "$recipe" --out "$out" --until "$stage" --set "beam.dask=tcp://$host:$port"
