python_add_library(_masks MODULE WITH_SOABI
  arguments.c
  keccak.c
  module.c
  pads.c
  sums.c)
set_target_properties(_masks PROPERTIES
  C_STANDARD 11
  C_STANDARD_REQUIRED ON
  C_VISIBILITY_PRESET hidden)
target_compile_options(_masks PRIVATE -Wall -Wextra -Wconversion -Wshadow -Werror)

install(TARGETS _masks LIBRARY DESTINATION hushmeter_core)
