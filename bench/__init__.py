"""The benchmark.  docs/performance.md describes its method."""
