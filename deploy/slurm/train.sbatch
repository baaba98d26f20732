#!/usr/bin/env bash
# Trains the detector, the parser or the reasoner on several nodes:
#   sbatch deploy/slurm/train.sbatch RECIPE RUN_FOLDER STAGE
# Slurm's SIGTERM leaves a checkpoint. Submit the same line again to go on from it.
#SBATCH --job-name=scenemill-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=24:00:00
#SBATCH --signal=TERM@120
#SBATCH --requeue
set -euo pipefail
recipe=$1 out=$2 stage=$3

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
srun torchrun --nnodes "$SLURM_NNODES" --nproc-per-node "${SLURM_GPUS_ON_NODE:-1}" \
    --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" \
    --rdzv-endpoint "$head:$((20000 + SLURM_JOB_ID % 10000))" \
    -m scenemill run "$recipe" --out "$out" --only "$stage"
