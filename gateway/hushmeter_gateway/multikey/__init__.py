"""What a gateway does only in a multi-key deployment."""
