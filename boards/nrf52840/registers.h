/* The registers that the drivers use, named as in the nRF52840 Product Specification. */
#ifndef REGISTERS_H
#define REGISTERS_H

#include <stdint.h>

#define REGISTER(base, offset) (*(volatile uint32_t *)((uintptr_t)(base) + (uintptr_t)(offset)))
#define BIT(number) (UINT32_C(1) << (number))

enum irq {
    IRQ_UARTE0 = 2,
    IRQ_RTC0 = 11,
    IRQ_RTC1 = 17,
    IRQ_UARTE1 = 40,
    IRQ_COUNT = 48
};

#define NVIC_ISER(irq) REGISTER(0xE000E100, (irq) / 32 * 4)
#define NVIC_BIT(irq) BIT((irq) % 32)

#define UICR_APPROTECT REGISTER(0x10001000, 0x208)
#define APPROTECT_DISABLE REGISTER(0x40000000, 0x558)
#define APPROTECT_MASK 0xFFu
#define APPROTECT_OPEN 0x5Au

#define CLOCK 0x40000000u
#define CLOCK_TASKS_HFCLKSTART REGISTER(CLOCK, 0x000)
#define CLOCK_TASKS_LFCLKSTART REGISTER(CLOCK, 0x008)
#define CLOCK_EVENTS_HFCLKSTARTED REGISTER(CLOCK, 0x100)
#define CLOCK_EVENTS_LFCLKSTARTED REGISTER(CLOCK, 0x104)
#define CLOCK_LFCLKSRC REGISTER(CLOCK, 0x518)
#define CLOCK_LFCLKSRC_XTAL 1u
#define LFCLK_HZ 32768u

#define RTC0 0x4000B000u
#define RTC1 0x40011000u
#define RTC_TASKS_START(rtc) REGISTER(rtc, 0x000)
#define RTC_EVENTS_TICK(rtc) REGISTER(rtc, 0x100)
#define RTC_EVENTS_COMPARE0(rtc) REGISTER(rtc, 0x140)
#define RTC_INTENSET(rtc) REGISTER(rtc, 0x304)
#define RTC_INTENCLR(rtc) REGISTER(rtc, 0x308)
#define RTC_COUNTER(rtc) REGISTER(rtc, 0x504)
#define RTC_PRESCALER(rtc) REGISTER(rtc, 0x508)
#define RTC_CC0(rtc) REGISTER(rtc, 0x540)
#define RTC_INT_TICK BIT(0)
#define RTC_INT_COMPARE0 BIT(16)
#define RTC_COUNTER_MASK 0xFFFFFFu

#define WDT 0x40010000u
#define WDT_TASKS_START REGISTER(WDT, 0x000)
#define WDT_RUNSTATUS REGISTER(WDT, 0x400)
#define WDT_CRV REGISTER(WDT, 0x504)
#define WDT_RREN REGISTER(WDT, 0x508)
#define WDT_CONFIG REGISTER(WDT, 0x50C)
#define WDT_RR0 REGISTER(WDT, 0x600)
#define WDT_RREN_RR0 BIT(0)
#define WDT_CONFIG_RUN_IN_SLEEP BIT(0)
#define WDT_RELOAD 0x6E524635u

#define RNG 0x4000D000u
#define RNG_TASKS_START REGISTER(RNG, 0x000)
#define RNG_TASKS_STOP REGISTER(RNG, 0x004)
#define RNG_EVENTS_VALRDY REGISTER(RNG, 0x100)
#define RNG_CONFIG REGISTER(RNG, 0x504)
#define RNG_VALUE REGISTER(RNG, 0x508)
#define RNG_CONFIG_DERCEN BIT(0)

#define NVMC 0x4001E000u
#define NVMC_READY REGISTER(NVMC, 0x400)
#define NVMC_CONFIG REGISTER(NVMC, 0x504)
#define NVMC_ERASEPAGEPARTIAL REGISTER(NVMC, 0x518)
#define NVMC_ERASEPAGEPARTIALCFG REGISTER(NVMC, 0x51C)
#define NVMC_ICACHECNF REGISTER(NVMC, 0x540)
#define NVMC_CONFIG_REN 0u
#define NVMC_CONFIG_WEN 1u
#define NVMC_CONFIG_EEN 2u
#define NVMC_ICACHECNF_CACHEEN BIT(0)

#define UARTE0 0x40002000u
#define UARTE1 0x40028000u
#define UARTE_TASKS_STARTRX(uarte) REGISTER(uarte, 0x000)
#define UARTE_TASKS_STARTTX(uarte) REGISTER(uarte, 0x008)
#define UARTE_EVENTS_RXDRDY(uarte) REGISTER(uarte, 0x108)
#define UARTE_EVENTS_ENDTX(uarte) REGISTER(uarte, 0x120)
#define UARTE_SHORTS(uarte) REGISTER(uarte, 0x200)
#define UARTE_INTENSET(uarte) REGISTER(uarte, 0x304)
#define UARTE_INTENCLR(uarte) REGISTER(uarte, 0x308)
#define UARTE_ENABLE(uarte) REGISTER(uarte, 0x500)
#define UARTE_PSEL_TXD(uarte) REGISTER(uarte, 0x50C)
#define UARTE_PSEL_RXD(uarte) REGISTER(uarte, 0x514)
#define UARTE_BAUDRATE(uarte) REGISTER(uarte, 0x524)
#define UARTE_RXD_PTR(uarte) REGISTER(uarte, 0x534)
#define UARTE_RXD_MAXCNT(uarte) REGISTER(uarte, 0x538)
#define UARTE_TXD_PTR(uarte) REGISTER(uarte, 0x544)
#define UARTE_TXD_MAXCNT(uarte) REGISTER(uarte, 0x548)
#define UARTE_SHORTS_ENDRX_STARTRX BIT(5)
#define UARTE_INT_RXDRDY BIT(2)
#define UARTE_INT_ENDTX BIT(8)
#define UARTE_ENABLED 8u
#define UARTE_BAUD_9600 0x00275000u
#define UARTE_BAUD_115200 0x01D60000u

#define TIMER1 0x40009000u
#define TIMER2 0x4000A000u
#define TIMER_TASKS_START(timer) REGISTER(timer, 0x000)
#define TIMER_TASKS_COUNT(timer) REGISTER(timer, 0x008)
#define TIMER_TASKS_CAPTURE0(timer) REGISTER(timer, 0x040)
#define TIMER_MODE(timer) REGISTER(timer, 0x504)
#define TIMER_BITMODE(timer) REGISTER(timer, 0x508)
#define TIMER_CC0(timer) REGISTER(timer, 0x540)
#define TIMER_MODE_LOW_POWER_COUNTER 2u
#define TIMER_BITMODE_32 3u

#define PPI 0x4001F000u
#define PPI_CHENSET REGISTER(PPI, 0x504)
#define PPI_EEP(channel) REGISTER(PPI, 0x510 + 8 * (channel))
#define PPI_TEP(channel) REGISTER(PPI, 0x514 + 8 * (channel))

/* Pins are numbered as in PSEL registers. */
#define PIN(port, number) (32u * (port) + (number))
#define GPIO_PORT(pin) (0x50000000u + (pin) / 32 * 0x300)
#define GPIO_BIT(pin) BIT((pin) % 32)
#define GPIO_OUTSET(pin) REGISTER(GPIO_PORT(pin), 0x508)
#define GPIO_OUTCLR(pin) REGISTER(GPIO_PORT(pin), 0x50C)
#define GPIO_IN(pin) REGISTER(GPIO_PORT(pin), 0x510)
#define GPIO_PIN_CNF(pin) REGISTER(GPIO_PORT(pin), 0x700 + (pin) % 32 * 4)
#define GPIO_OUTPUT (BIT(0) | BIT(1)) /* With the input buffer disconnected. */
#define GPIO_INPUT_PULL_DOWN (1u << 2)
#define GPIO_INPUT_PULL_UP (3u << 2)

/* Reading back completes the write, so that a handler is not entered twice for one event. */
static inline void clear_event(volatile uint32_t *event) {
    *event = 0;
    (void)*event;
}

/* Orders ordinary memory accesses against those of EasyDMA and the flash controller. */
static inline void memory_barrier(void) {
    __asm__ volatile("dmb" ::: "memory");
}

static inline void disable_interrupts(void) {
    __asm__ volatile("cpsid i" ::: "memory");
}

static inline void enable_interrupts(void) {
    __asm__ volatile("cpsie i\n\tisb" ::: "memory");
}

/* Call with interrupts disabled: one that came since stays pending, and ends the wait at once. */
static inline void wait_for_interrupt(void) {
    __asm__ volatile("dsb\n\twfi" ::: "memory");
}

#endif
