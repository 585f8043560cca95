"""What cloud and helper share: HTTP serving and worker processes, with no route, key or store."""
