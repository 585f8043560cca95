"""The gateway: MQTT in, key aggregation, durable hand-off. Internal; use `hushmeter gateway`."""
