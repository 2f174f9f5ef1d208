"""What names mean in CUDA, HIP, PyTorch, TensorRT, NCCL and the operating system.

`interpret` fills a Trace's typed columns from them, so that no later step matches a vendor's string.
"""
