# Each name here can stand under `workloads`, for the workloads that it lists.

# Programs whose data exceed the H100's L2, each with its own pattern of accesses.
memory:
  - bitonic_merge
  - cupy_solver
  - embedding_bag
  - gauss_seidel
  - hash_join
  - llama1b_train
  - llama8b_decode
  - long_attention
  - multi_bfs
  - seismic
