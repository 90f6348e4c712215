/* The virtual board. docs/contributing/virtual-board.md lists its registers. */
#include "cw_core.h"
#include "registers.h"

enum {
    TX_ADDRESS = 0x00,
    TX_LENGTH = 0x04,
    RX_ADDRESS = 0x08,
    RX_LENGTH = 0x0C,
    RX_COUNT = 0x10,
    BAUD = 0x14,
    TIME = 0x20,
    MARKER = 0x30,
    SLEEP = 0x34,
    ENTROPY = 0x38,
    CLOCK_MHZ = 0x3C,
    RAM_BYTES = 0x40,
    FEATURES = 0x44,
    DELAY = 0x48,
    I2C = 0x5C,
    LENT_BYTES = 0x80,
    LAST_RESET = 0x84,
    BESIDE_WIFI = 0x108,
};
enum { ACCELERATORS = 0x0F, HAS_I2C = 0x10, HAS_ENTROPY = 0x20 };

/* Reading a register costs the emulator far more than an instruction. */
static uint32_t features;

/* From image.ld. */
extern uint8_t cw_ram_start[], cw_bss_end[];

/* The heap lies in memory that the bench lends, just past the stack. So a setup that is too
 * large runs to its end, and can say how much it needs. */
static uint8_t *ram_end(void) { return cw_ram_start + AT(RAM_BYTES) + BARE_LENT_STACK_BYTES; }

size_t cw_port_ram_needed(uintptr_t heap_top, uintptr_t stack_bottom, size_t *available) {
    *available = AT(RAM_BYTES);
    return (uintptr_t)cw_bss_end - (uintptr_t)cw_ram_start + (heap_top - stack_bottom);
}

static void boot(void) {
    bare_start(AT(RAM_BYTES) + BARE_LENT_STACK_BYTES);
    bare_move_heap(ram_end(), AT(LENT_BYTES) - BARE_LENT_STACK_BYTES);
    features = AT(FEATURES);
    cw_main();
}

void cw_reset(void) {
#if !defined(CW_OWN_BUILD)
    boot();
#elif defined(__arm__)
    __asm__ volatile("mov sp, %0; bx %1" : : "r"(ram_end()), "r"(boot));
#else
    __asm__ volatile("mv sp, %0; jr %1" : : "r"(ram_end()), "r"(boot));
#endif
}

const char *cw_port_name(void) { return "virtual"; }
bool cw_port_simulated(void) { return true; }
void cw_port_last_reset(CwReset *reset) { start(LAST_RESET, (uintptr_t)reset); }

size_t cw_port_read(uint8_t *data, size_t size) {
    start(RX_ADDRESS, (uintptr_t)data);
    start(RX_LENGTH, size);
    return AT(RX_COUNT);
}

void cw_port_write(const uint8_t *data, size_t size) {
    start(TX_ADDRESS, (uintptr_t)data);
    start(TX_LENGTH, size);
}

void cw_port_wait(uint32_t limit_us) { AT(SLEEP) = limit_us; }
void cw_port_delay_us(uint32_t us) { AT(DELAY) = us; }
bool cw_port_has_baud(uint32_t baud) { return baud >= 9600; }
void cw_port_set_baud(uint32_t baud) { AT(BAUD) = baud; }
void cw_port_marker(bool high) { AT(MARKER) = high; }
uint32_t cw_port_clock_mhz(void) { return AT(CLOCK_MHZ); }

uint64_t cw_port_time_us(void) {
    const uint32_t low = AT(TIME);
    return ((uint64_t)AT(TIME + 4) << 32U) | low;
}

/* The bench derives its time from the cycles that it counts, so this is that count. */
uint64_t cw_port_cycles(void) { return cw_port_time_us() * cw_port_clock_mhz(); }

bool cw_port_set_clock_mhz(uint32_t mhz) {
    AT(CLOCK_MHZ) = mhz;
    return AT(CLOCK_MHZ) == mhz;
}

bool cw_port_entropy(uint8_t *data, size_t size) {
    for (size_t i = 0; i < size && (features & HAS_ENTROPY) != 0; i++) {
        data[i] = (uint8_t)AT(ENTROPY);
    }
    return (features & HAS_ENTROPY) != 0;
}

uint32_t cw_port_accelerators(void) { return features & ACCELERATORS; }
bool cw_port_has_i2c(void) { return (features & HAS_I2C) != 0; }

bool cw_port_simulate_wifi_load(bool beside) {
    AT(BESIDE_WIFI) = beside;
    return true;
}

bool cw_port_i2c(uint8_t address, const uint8_t *out, size_t out_size, uint8_t *in,
                 size_t in_size) {
    volatile uintptr_t job[] = {address, (uintptr_t)out, out_size, (uintptr_t)in, in_size, 1};
    start(I2C, (uintptr_t)job);
    return job[5] == 0;
}
