cpu.stm32l072 := cortex-m0plus
# Not built into pyOCD: run `pyocd pack install stm32l072cztx` once.
target.stm32l072 := stm32l072cztx
