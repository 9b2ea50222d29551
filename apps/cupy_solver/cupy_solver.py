"""A Poisson problem by conjugate gradients (cuSPARSE, cuBLAS), then smoothing by FFT (cuFFT)."""

import cupy
from cupyx.scipy import sparse
from scipy import sparse as host

N = 1536
line = host.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(N, N))
matrix = sparse.csr_matrix(host.kronsum(line, line).tocsr())
x, r = cupy.zeros(N * N), cupy.ones(N * N)
p, rr = r.copy(), r @ r
for _ in range(150):
    q = matrix @ p
    alpha = rr / (p @ q)
    x += alpha * p
    r -= alpha * q
    rr, before = r @ r, rr
    p = r + rr / before * p
field = x.reshape(N, N).astype(cupy.complex64)
for _ in range(100):
    field = cupy.fft.ifft2(cupy.fft.fft2(field) * 0.99)
print(float(rr), complex(field[0, 0]))
