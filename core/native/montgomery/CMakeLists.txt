# The arithmetic that the ladder, decryption and the cloud's evaluator each link.
add_library(montgomery STATIC lanes.c montgomery.c parallel.c secret.c adx.S)
# The C compiler's driver assembles it, to nothing on other processors.
set_source_files_properties(adx.S PROPERTIES LANGUAGE C COMPILE_OPTIONS "-xassembler-with-cpp")
target_include_directories(montgomery PUBLIC .)
target_include_directories(montgomery SYSTEM PUBLIC ${GMP_INCLUDE_DIR})
target_compile_options(montgomery PUBLIC -Wall -Wextra -Wconversion -Wshadow -Werror)
target_link_libraries(montgomery PUBLIC ${GMP_LIBRARY} Threads::Threads)
set_target_properties(montgomery PROPERTIES
  C_STANDARD 11
  C_STANDARD_REQUIRED ON
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON)

function(add_montgomery_module package name)
  python_add_library(${name} MODULE WITH_SOABI ${ARGN})
  set_target_properties(${name} PROPERTIES
    C_STANDARD 11
    C_STANDARD_REQUIRED ON
    C_VISIBILITY_PRESET hidden)
  target_link_libraries(${name} PRIVATE montgomery)
  install(TARGETS ${name} LIBRARY DESTINATION ${package})
endfunction()

add_montgomery_module(hushmeter_core _montgomery module.c)
