"""GPGPU-Sim, which runs the program itself in place of the CUDA runtime."""
