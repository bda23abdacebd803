"""The cache, the executors, safe file writing and progress callbacks."""
