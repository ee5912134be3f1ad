# Included after each project() call while llama-cpp-python is built.
# Its own CMakeLists forces llama.cpp's "common" library on, which doubles the build time and
# which the bindings never load. A plain variable hides that cache entry.
set(LLAMA_BUILD_COMMON OFF)
