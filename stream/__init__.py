"""Moving and storing data: the bus, message types, sources and file formats."""
