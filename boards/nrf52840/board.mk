cpu.nrf52840 := cortex-m4
target.nrf52840 := nrf52840
