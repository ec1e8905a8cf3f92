"""Speed, memory and accuracy of knnrs beside its peers: `python -m benchmarks --help`."""
