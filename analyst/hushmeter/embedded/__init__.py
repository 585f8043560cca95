"""Embedded mode: one home with a folder per party, and whatever servers a command needs.

It runs the same code as separate parties would, and separates nothing.
"""
