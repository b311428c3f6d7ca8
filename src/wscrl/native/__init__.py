"""C kernels for the small networks that a CPU spends most of a run on."""
