cpu.stm32l072 := cortex-m0plus
# Not built into pyOCD, so `make flash` fetches its pack.
target.stm32l072 := stm32l072cztx
