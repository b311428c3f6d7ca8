#!/usr/bin/env bash
# Prints cuda if this machine has an NVIDIA GPU or can submit to a Slurm node with one; else cpu.
if nvidia-smi --list-gpus >/dev/null 2>&1; then
    echo cuda
elif sinfo --noheader --format=%G 2>/dev/null | grep -q gpu; then
    echo cuda
else
    echo cpu
fi
