"""The parts of benchmarks/instructions.py."""
