#!/bin/sh
torchrun --standalone --nproc-per-node 1 one_rank.py
