# Give the gpu pool's worker the CUDA image and the host's GPUs. Needs NVIDIA's container toolkit.
services:
  gpu-worker:
    build: {target: cuda}
    shm_size: 2gb  # NCCL's processes talk through shared memory
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
