"""What did the GPU do, why was it idle, and what did each CUDA call wait for?"""
