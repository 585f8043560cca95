"""How a multi-key result reaches its recipient: keys, consent, result files and comparisons."""
