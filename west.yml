# A west workspace for the Zephyr port. See docs/zephyr.md.
manifest:
  version: "0.13"

  self:
    path: hushmeter

  remotes:
    - name: zephyrproject
      url-base: https://github.com/zephyrproject-rtos
    - name: keccak-team
      url-base: https://github.com/XKCP

  projects:
    # The 3.7 LTS has Mbed TLS 3.6, whose bignum core the library calls. Mbed TLS 4 hides it.
    - name: zephyr
      remote: zephyrproject
      revision: v3.7.1
      import:
        name-allowlist:
          - cmsis
          - hal_nordic
          - hal_stm32
          - mbedtls

    # SHAKE128. It is no Zephyr module, so zephyr/CMakeLists.txt looks for it at this path.
    - name: xkcp
      remote: keccak-team
      repo-path: XKCP
      revision: 908262a95140e21598ca0a703e45d770a168e8ec
      path: modules/crypto/xkcp
