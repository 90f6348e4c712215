/* What the board measures of a transaction. It is reported only after the marker has fallen. */
#include "cw_core.h"

enum { MAX_PHASES = 96, HEADER = 8, STACK_MARGIN = 128 };
static const uint32_t PAINT = 0xC5A3E197;

static const char *const NAMES[] = {
    "hello",    "certificate", "key exchange", "signature", "verification",
    "finished", "ticket",      "session",      "transfer",  "encrypt",
    "decrypt",  "close",       "operation",    "send",      "wait",
};

uint32_t cw_bytes_sent, cw_bytes_received;

static size_t heap_bytes, heap_peak_bytes;
static uintptr_t stack_top;

static struct {
    bool marked, running, began;
    CwPhase phase;
    uint64_t start_us, since_us, since_cycles, wait_us, cycles;
    uint8_t count, names[MAX_PHASES];
    uint32_t starts_us[MAX_PHASES];
} now;

void *cw_calloc(size_t count, size_t size) {
    if (size != 0 && count > (SIZE_MAX - HEADER) / size) {
        return NULL;
    }
    const size_t bytes = count * size;
    size_t *block = cw_port_alloc(bytes + HEADER);
    if (block == NULL) {
        cw_fail("memory", "the heap is full");
        return NULL;
    }
    *block = bytes;
    heap_bytes += bytes;
    heap_peak_bytes = heap_bytes > heap_peak_bytes ? heap_bytes : heap_peak_bytes;
    return memset((uint8_t *)block + HEADER, 0, bytes);
}

void cw_free(void *block) {
    if (block != NULL) {
        void *start = (uint8_t *)block - HEADER;
        heap_bytes -= *(size_t *)start;
        cw_port_free(start);
    }
}

void cw_measure_arm(bool marked) {
    volatile uint32_t *word = cw_port_stack_limit();
    stack_top = (uintptr_t)__builtin_frame_address(0);
    for (; word != NULL && (uintptr_t)word < stack_top - STACK_MARGIN; word++) {
        *word = PAINT;
    }
    memset(&now, 0, sizeof now);
    now.marked = marked;
    heap_peak_bytes = heap_bytes;
    cw_bytes_sent = cw_bytes_received = 0;
}

void cw_measure_begin(CwPhase phase) {
    now.running = now.began = true;
    now.phase = phase;
    now.names[now.count++] = (uint8_t)phase;
    cw_port_marker(now.marked);
    now.since_us = now.start_us = cw_port_time_us();
    now.since_cycles = cw_port_cycles();
}

static void account(void) {
    const uint64_t time_us = cw_port_time_us();
    const uint64_t cycles = cw_port_cycles();
    if (now.phase >= CW_SEND) {
        now.wait_us += time_us - now.since_us;
    } else {
        now.cycles += cycles - now.since_cycles;
    }
    now.since_us = time_us;
    now.since_cycles = cycles;
}

CwPhase cw_phase(CwPhase phase) {
    const CwPhase before = now.phase;
    if (now.running && phase != before) {
        account();
        now.phase = phase;
        if (now.count < MAX_PHASES) {
            now.names[now.count] = (uint8_t)phase;
            now.starts_us[now.count++] = (uint32_t)(now.since_us - now.start_us);
        }
    }
    return before;
}

static void report_phases(void) {
    char text[200];
    char digits[21];
    size_t size = 0;
    for (size_t i = 0; i < now.count; i++) {
        const char *parts[] = {NAMES[now.names[i]], ",", cw_decimal(digits, now.starts_us[i]), ";"};
        for (size_t part = 0; part < CW_COUNT(parts); part++) {
            for (const char *letter = parts[part]; *letter != '\0'; letter++) {
                text[size++] = *letter;
            }
        }
        if (size > sizeof text - 32 || i + 1 == now.count) {
            cw_info("phases", text, size);
            size = 0;
        }
    }
}

static size_t stack_peak_bytes(void) {
    const volatile uint32_t *word = cw_port_stack_limit();
    if (word == NULL) {
        return 0;
    }
    if (*word != PAINT) {
        cw_fail("memory", "the stack overflowed");
    }
    while (*word == PAINT) {
        word++;
    }
    return stack_top - (uintptr_t)word;
}

void cw_measure_end(void) {
    if (!now.began) {
        return;
    }
    account();
    cw_port_marker(false);
    now.running = false;
    const size_t stack_bytes = stack_peak_bytes();
    cw_info_number("duration_us", now.since_us - now.start_us);
    cw_info_number("wait_us", now.wait_us);
    cw_info_number("cycles", now.cycles);
    cw_info_number("bytes_sent", cw_bytes_sent);
    cw_info_number("bytes_received", cw_bytes_received);
    cw_info_number("heap_peak_bytes", heap_peak_bytes);
    if (stack_bytes > 0) {
        cw_info_number("stack_peak_bytes", stack_bytes);
    }
    report_phases();
}
