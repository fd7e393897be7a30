# The compiled loops. The same source is built once for each instruction set, as separate libraries so that no inline
# function leaks from one into another. native/library.py loads the widest that the processor can run.
cmake_minimum_required(VERSION 3.18)
project(hullgap LANGUAGES CXX)

if(MSVC)
    message(FATAL_ERROR "hullgap needs the vector extensions of GCC or Clang. Unset CXX, and pip will fetch a compiler.")
endif()

option(HULLGAP_STRICT "Treat warnings as errors" OFF)

file(GLOB sources CONFIGURE_DEPENDS src/hullgap/native/cpu/*.cpp)
find_package(Threads REQUIRED)

function(add_loops name)
    add_library(${name} SHARED ${sources})  # on macOS a MODULE would be a bundle, which Zig cannot link
    set_target_properties(${name} PROPERTIES PREFIX "loops-" CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
    if(APPLE)
        set_target_properties(${name} PROPERTIES SUFFIX ".so")  # as Python's own modules have there
    endif()
    target_compile_features(${name} PRIVATE cxx_std_17)
    # The instruction set is named to the compiler and not to the linker, so Zig builds one C++ runtime for all three.
    # Products may fuse with sums. Nothing else may be reordered: the exponential and the error bounds rely on that.
    target_compile_options(${name} PRIVATE -ffp-contract=fast -fno-math-errno -fno-trapping-math ${ARGN})
    if(HULLGAP_STRICT)
        # Under musl, a thread's whole stack is 128 KiB.
        target_compile_options(${name} PRIVATE -Wall -Wextra -Werror -Wframe-larger-than=32768)
    endif()
    target_link_libraries(${name} PRIVATE Threads::Threads)
    if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
        target_link_options(${name} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/build_support/exports.map")
    endif()
    # Beside the package and not in it, where an editable install would not be sure to look.
    install(TARGETS ${name} LIBRARY DESTINATION hullgap_loops RUNTIME DESTINATION hullgap_loops)
endfunction()

add_loops(baseline)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" targets_x86_64)
if(targets_x86_64)
    add_loops(avx2 -mavx2 -mfma)
    add_loops(avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512bw -mavx512vl)
endif()
