"""Development tools: a local control plane, the demo and the benchmark. Not in the wheel."""
