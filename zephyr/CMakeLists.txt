if(NOT CONFIG_HUSHMETER)
  return()
endif()

set(firmware ${ZEPHYR_CURRENT_MODULE_DIR}/firmware)

# The second place serves a workspace that another manifest made.
find_path(XKCP_DIR lib/high/Keccak/KeccakSponge.c
  PATHS ${WEST_TOPDIR}/modules/crypto/xkcp ${ZEPHYR_CURRENT_MODULE_DIR}/.deps/xkcp
  NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
)
if(NOT XKCP_DIR)
  message(FATAL_ERROR "hushmeter needs XKCP: run `west update xkcp`, or pass -DXKCP_DIR=FOLDER")
endif()

# Tunables change the size of structures, so callers must see the same values as the library.
zephyr_include_directories(${firmware}/include)
zephyr_compile_definitions_ifdef(CONFIG_HUSHMETER_MULTIKEY HM_MULTIKEY=1)
zephyr_compile_definitions_ifdef(CONFIG_HUSHMETER_LEAN HM_LEAN=1)
zephyr_compile_definitions_ifdef(CONFIG_HUSHMETER_PORTABLE_LADDER HM_PORTABLE_LADDER=1)
zephyr_compile_definitions(
  HM_MAX_MODULUS_BYTES=${CONFIG_HUSHMETER_MAX_MODULUS_BYTES}
  HM_MAX_CHANNELS=${CONFIG_HUSHMETER_MAX_CHANNELS}
  HM_POOL_ENTRIES=${CONFIG_HUSHMETER_POOL_ENTRIES}
  HM_LADDER_SLICE=${CONFIG_HUSHMETER_LADDER_SLICE}
  HM_JOURNAL_BLOCK_BYTES=${CONFIG_HUSHMETER_JOURNAL_BLOCK_BYTES}
  HM_WINDOW=${CONFIG_HUSHMETER_WINDOW}
  HM_RECEIPT_TIMEOUT_MS=${CONFIG_HUSHMETER_RECEIPT_TIMEOUT_MS}
  HM_BACKOFF_FIRST_MS=${CONFIG_HUSHMETER_BACKOFF_FIRST_MS}
  HM_BACKOFF_LIMIT_MS=${CONFIG_HUSHMETER_BACKOFF_LIMIT_MS}
  HM_MQTT_KEEP_ALIVE_S=${CONFIG_HUSHMETER_MQTT_KEEP_ALIVE_S}
  HM_MQTT_TIMEOUT_MS=${CONFIG_HUSHMETER_MQTT_TIMEOUT_MS}
)

file(GLOB library_sources CONFIGURE_DEPENDS ${firmware}/src/*.c)
set(p256 ${ZEPHYR_MBEDTLS_MODULE_DIR}/3rdparty/p256-m/p256-m)
if(CONFIG_HUSHMETER_MULTIKEY)
  file(GLOB multikey_sources CONFIGURE_DEPENDS ${firmware}/src/multikey/*.c)
  list(REMOVE_ITEM library_sources ${firmware}/src/ladder.c ${firmware}/src/sealing.c)
  list(APPEND library_sources ${multikey_sources} ${p256}/p256-m.c)
  set_source_files_properties(${p256}/p256-m.c
    PROPERTIES COMPILE_DEFINITIONS MBEDTLS_PSA_P256M_DRIVER_ENABLED
  )
endif()
set(keccak ${XKCP_DIR}/lib/low/KeccakP-1600/plain-32bits-inplace)

zephyr_library_named(hushmeter)
zephyr_library_sources(
  ${library_sources}
  ${XKCP_DIR}/lib/high/Keccak/KeccakSponge.c
  ${keccak}/KeccakP-1600-inplace32BI.c
)
zephyr_library_compile_definitions(NO_MISALIGNED_ACCESSES)
zephyr_library_link_libraries(mbedTLS)

# Private, because names such as config.h (which XKCP asks for) and common.h would clash.
zephyr_library_include_directories(
  ${firmware}/config
  ${keccak}
  ${p256}
  ${XKCP_DIR}/lib/common
  ${XKCP_DIR}/lib/high/Keccak
  ${XKCP_DIR}/lib/low/common
  ${ZEPHYR_MBEDTLS_MODULE_DIR}/library
)
