# Conjugate gradients and FFTs through CuPy, on vectors of which L2 holds only one or two.
command: python cupy_solver.py
