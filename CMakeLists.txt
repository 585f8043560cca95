# The native modules, built by `pip install`. The firmware has a build of its own.
cmake_minimum_required(VERSION 3.18...3.31)
project(hushmeter LANGUAGES C)

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_Development.Module_FOUND)
  message(FATAL_ERROR
    "hushmeter needs Python's C headers. Install them and try again:\n"
    "  Debian, Ubuntu: sudo apt-get install python3-dev\n"
    "  Fedora:         sudo dnf install python3-devel")
endif()

find_path(GMP_INCLUDE_DIR gmp.h)
find_library(GMP_LIBRARY gmp)
if(NOT GMP_INCLUDE_DIR OR NOT GMP_LIBRARY)
  message(FATAL_ERROR
    "hushmeter needs GMP's headers and library. Install them and try again:\n"
    "  Debian, Ubuntu: sudo apt-get install libgmp-dev\n"
    "  Fedora:         sudo dnf install gmp-devel\n"
    "  macOS:          brew install gmp\n"
    "If GMP is installed somewhere unusual, set CMAKE_PREFIX_PATH to that prefix.")
endif()

find_package(Threads REQUIRED)

add_subdirectory(core/native)
add_subdirectory(cloud/native)
