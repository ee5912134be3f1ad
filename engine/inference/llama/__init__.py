"""The only importer of llama_cpp: typed wrappers over its C API."""
