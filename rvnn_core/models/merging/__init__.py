"""Max-margin parsers: of sentences, of any adjacency graph, and of scenes."""
