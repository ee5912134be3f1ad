# Included after each project() call while llama.cpp is built.

# llama-cpp-python forces llama.cpp's "common" library on, which doubles the build time and which the
# bindings never load. A plain variable hides that cache entry.
if(SKBUILD)
    set(LLAMA_BUILD_COMMON OFF)
endif()

# The kernels for a few tokens at once read four rows of weights side by side, which an x86 processor's own
# prefetcher does not follow. Prefetching far ahead nearly halves a step for 2 to 8 people on Q8_0 weights.
function(mesh_console_prefetch)
    if(TARGET ggml-cpu AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
        get_target_property(folder ggml-cpu SOURCE_DIR)
        set_property(
            SOURCE "${folder}/ggml-cpu/llamafile/sgemm.cpp" TARGET_DIRECTORY ggml-cpu
            APPEND PROPERTY COMPILE_OPTIONS
            -fprefetch-loop-arrays
            --param=prefetch-latency=6000
            --param=simultaneous-prefetches=100000
            --param=prefetch-min-insn-to-mem-ratio=0
            --param=min-insn-to-prefetch-ratio=0
        )
    endif()
endfunction()

if(PROJECT_NAME STREQUAL "llama.cpp")
    cmake_language(DEFER CALL mesh_console_prefetch)
endif()
