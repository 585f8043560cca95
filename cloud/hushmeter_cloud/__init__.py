"""The cloud: store, policy, evaluator and HTTP API. Internal; use `hushmeter cloud`."""
