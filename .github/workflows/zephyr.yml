name: Zephyr

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-22.04
    timeout-minutes: 45
    steps:
      # In a subfolder: west puts Zephyr at ./zephyr, and this repository has a folder of that name.
      - uses: actions/checkout@v4
        with:
          path: hushmeter
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - uses: zephyrproject-rtos/action-zephyr-setup@v1
        with:
          app-path: hushmeter
          toolchains: arm-zephyr-eabi

      - name: Build every board and profile
        env:
          ZEPHYR_BASE: ${{ github.workspace }}/zephyr
        run: hushmeter/scripts/build-zephyr --verbose
