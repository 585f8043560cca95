"""The multi-key engine's second server. It holds the trapdoor, and sees only blinded values."""
