cmake_minimum_required(VERSION 3.20.0)

get_filename_component(repository ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)

# Lets the application build in a workspace whose manifest does not list this repository.
list(APPEND EXTRA_ZEPHYR_MODULES ${repository})

# Zephyr looks for board files only beside prj.conf. It merges these with the command line's.
if(CACHED_BOARD)
  set(target ${CACHED_BOARD})
elseif(BOARD)
  set(target ${BOARD})
else()
  set(target "$ENV{BOARD}")
endif()
string(REGEX REPLACE "[/@].*" "" board_name "${target}")
set(board_files ${repository}/boards/zephyr/${board_name})
if(NOT EXISTS ${board_files}.conf OR NOT EXISTS ${board_files}.overlay)
  message(FATAL_ERROR
    "The board '${target}' needs a .conf and an .overlay in boards/zephyr: see docs/zephyr.md")
endif()
set(EXTRA_CONF_FILE ${board_files}.conf)
set(EXTRA_DTC_OVERLAY_FILE ${board_files}.overlay)

find_package(Zephyr 3.7 REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(meter LANGUAGES C)

target_sources(app PRIVATE src/main.c src/pulses.c src/sensor.c src/storage.c src/watchdog.c)
target_sources_ifdef(CONFIG_UART_INTERRUPT_DRIVEN app PRIVATE src/serial.c)
target_sources_ifdef(CONFIG_METER_LINK_MODEM app PRIVATE src/link_modem.c)
target_sources_ifdef(CONFIG_METER_LINK_SOCKET app PRIVATE src/link_socket.c src/dial.c)
if(CONFIG_ARCH_POSIX)
  target_sources(app PRIVATE src/secrets_simulator.c)
else()
  target_sources(app PRIVATE src/secrets_chip.c)
endif()

# Checked here because Kconfig would only warn, and then build a meter without TLS.
if(CONFIG_METER_TLS)
  if(NOT CONFIG_METER_LINK_SOCKET OR NOT CONFIG_NET_SOCKETS_SOCKOPT_TLS)
    message(FATAL_ERROR "TLS needs the socket link and tls.conf. A modem does its own TLS.")
  endif()
  if(CONFIG_ARCH_POSIX OR CONFIG_TEST_RANDOM_GENERATOR)
    message(FATAL_ERROR "TLS would draw its keys from a test generator, which repeats itself.")
  endif()
  get_filename_component(authority "${CONFIG_METER_TLS_CA_FILE}" ABSOLUTE)
  if(NOT EXISTS "${authority}" OR IS_DIRECTORY "${authority}")
    message(FATAL_ERROR "Set CONFIG_METER_TLS_CA_FILE to the PEM certificate of the broker's CA.")
  endif()
  generate_inc_file_for_target(app ${authority} ${ZEPHYR_BINARY_DIR}/include/generated/ca.inc)
endif()
