#!/usr/bin/env bash
# Prints the build of torch for this machine's NVIDIA GPUs, or for those that Slurm lists:
# cuda (CUDA 13), cuda12 or cpu.
if cards=$(nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null); then
    # CUDA 13 needs driver 580 and compute capability 7.5, on every card.
    awk -F, '$1 + 0 < 580 || $2 + 0 < 7.5 { old = 1 } END { print old ? "cuda12" : "cuda" }' <<<"$cards"
elif nvidia-smi --list-gpus >/dev/null 2>&1; then
    echo cuda12 # A driver that is too old to answer the first question.
elif cards=$(sinfo --noheader --format=%G 2>/dev/null | grep gpu); then
    # A login node cannot see the drivers. CUDA 12 runs on all of them, and on all cards but Blackwell.
    grep -qiE 'b[123]00|blackwell|rtx.?pro|50[6-9]0' <<<"$cards" && echo cuda || echo cuda12
else
    echo cpu
fi
