# The cloud's native evaluator, built by `pip install`. The firmware has a build of its own.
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

python_add_library(_multiexp MODULE WITH_SOABI
  cloud/native/buckets.c
  cloud/native/correction.c
  cloud/native/module.c
  cloud/native/montgomery.c
  cloud/native/multiexp.c
  cloud/native/schedule.c
  cloud/native/straus.c)
set_target_properties(_multiexp PROPERTIES
  C_STANDARD 11
  C_STANDARD_REQUIRED ON
  C_VISIBILITY_PRESET hidden)
target_compile_options(_multiexp PRIVATE -Wall -Wextra -Wconversion -Wshadow -Werror)
target_include_directories(_multiexp SYSTEM PRIVATE ${GMP_INCLUDE_DIR})
target_link_libraries(_multiexp PRIVATE ${GMP_LIBRARY} Threads::Threads)

install(TARGETS _multiexp LIBRARY DESTINATION hushmeter_cloud)
