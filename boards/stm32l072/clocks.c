/* 32 MHz from HSI16 for the core, HSI48 for the RNG, and the 32 kHz crystal for the uptime. */
#include "drivers.h"

static void enable_peripherals(void) {
    RCC_IOPENR |= RCC_IOPENR_IOPAEN | RCC_IOPENR_IOPBEN;
    RCC_AHBENR |= RCC_AHBENR_RNGEN;
    RCC_APB2ENR |= RCC_APB2ENR_SYSCFGEN | RCC_APB2ENR_USART1EN;
    RCC_APB1ENR |= RCC_APB1ENR_TIM6EN | RCC_APB1ENR_TIM7EN | RCC_APB1ENR_USART2EN |
                   RCC_APB1ENR_PWREN | RCC_APB1ENR_LPTIM1EN;
    (void)RCC_APB1ENR; /* A peripheral ignores accesses just after its clock is enabled. */
}

/* 32 MHz needs the highest core voltage and a flash wait state, both in place beforehand. */
static void prepare_for_full_speed(void) {
    await_bits(&PWR_CSR, PWR_CSR_VOSF, 0);
    PWR_CR = (PWR_CR & ~PWR_CR_VOS) | PWR_CR_VOS_RANGE_1;
    await_bits(&PWR_CSR, PWR_CSR_VOSF, 0);
    FLASH_ACR |= FLASH_ACR_LATENCY | FLASH_ACR_PRFTEN;
    await_bits(&FLASH_ACR, FLASH_ACR_LATENCY, FLASH_ACR_LATENCY);
}

/* By way of 16 MHz, which spares the regulator one large step in load. */
static void start_core_clock(void) {
    RCC_CR |= RCC_CR_HSI16ON;
    await_bits(&RCC_CR, RCC_CR_HSI16RDYF, RCC_CR_HSI16RDYF);
    RCC_CFGR = RCC_CFGR_PLLMUL_4 | RCC_CFGR_PLLDIV_2 | RCC_CFGR_SW_HSI16;
    await_bits(&RCC_CFGR, RCC_CFGR_SWS, RCC_CFGR_SWS_HSI16);
    RCC_CR |= RCC_CR_PLLON;
    await_bits(&RCC_CR, RCC_CR_PLLRDY, RCC_CR_PLLRDY);
    RCC_CFGR |= RCC_CFGR_SW_PLL;
    await_bits(&RCC_CFGR, RCC_CFGR_SWS, RCC_CFGR_SWS_PLL);
}

static void start_rng_clock(void) {
    SYSCFG_CFGR3 |= SYSCFG_CFGR3_EN_VREFINT | SYSCFG_CFGR3_ENREF_HSI48;
    RCC_CRRCR |= RCC_CRRCR_HSI48ON;
    await_bits(&RCC_CRRCR, RCC_CRRCR_HSI48RDY, RCC_CRRCR_HSI48RDY);
    RCC_CCIPR |= RCC_CCIPR_HSI48SEL;
}

/* It takes some two seconds after power-on, and runs on through any other reset. */
static void start_crystal(void) {
    PWR_CR |= PWR_CR_DBP;
    await_bits(&PWR_CR, PWR_CR_DBP, PWR_CR_DBP);
    RCC_CSR |= RCC_CSR_LSEON;
    await_bits(&RCC_CSR, RCC_CSR_LSERDY, RCC_CSR_LSERDY);
    PWR_CR &= ~PWR_CR_DBP;
    RCC_CCIPR |= RCC_CCIPR_LPTIM1SEL_LSE;
}

void clocks_start(void) {
    enable_peripherals();
    prepare_for_full_speed();
    start_core_clock();
    start_rng_clock();
    start_crystal();
}
