"""Where and how the arithmetic runs: arrays and devices, k-means, neighbours, threads, processes and Dask."""
