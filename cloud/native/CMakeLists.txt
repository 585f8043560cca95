python_add_library(_multiexp MODULE WITH_SOABI
  buckets.c
  correction.c
  module.c
  montgomery.c
  multiexp.c
  schedule.c
  straus.c)
set_target_properties(_multiexp PROPERTIES
  C_STANDARD 11
  C_STANDARD_REQUIRED ON
  C_VISIBILITY_PRESET hidden)
target_compile_options(_multiexp PRIVATE -Wall -Wextra -Wconversion -Wshadow -Werror)
target_include_directories(_multiexp SYSTEM PRIVATE ${GMP_INCLUDE_DIR})
target_link_libraries(_multiexp PRIVATE ${GMP_LIBRARY} Threads::Threads)

install(TARGETS _multiexp LIBRARY DESTINATION hushmeter_cloud)
