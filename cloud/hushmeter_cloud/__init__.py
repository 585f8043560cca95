"""The cloud: store, policy, evaluator and HTTP API. Only `vectors` is public."""
