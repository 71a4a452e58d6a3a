"""Neural networks and their training loop. They need only PyTorch, NumPy and safetensors."""
