"""Where and how arithmetic runs: arrays and devices, k-means, neighbours, threads, processes and Dask."""
