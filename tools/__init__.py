"""Offline tools: training, evaluation, benchmarks and the simulator."""
