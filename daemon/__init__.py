"""Everything that touches the world: camera, store, broker, files and the command line."""
