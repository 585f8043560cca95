"""Encrypts a file of readings as its meters would have."""
