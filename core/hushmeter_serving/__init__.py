"""The HTTP serving that cloud and helper share. It knows no route, key or store."""
