# Paths count from the repository's root. No board_root: boards/ defines no Zephyr boards.
name: hushmeter
build:
  cmake: zephyr # The CMakeLists.txt at the root builds the Python wheel.
  kconfig: zephyr/Kconfig
  depends:
    - mbedtls
samples:
  - firmware/ports/zephyr
