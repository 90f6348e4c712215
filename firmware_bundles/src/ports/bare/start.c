/* Start-up and heap for the ports that have no SDK. RAM holds data, then the heap, then the stack.
 */
#include "bare.h"

#include <stdlib.h>
#include <string.h>

#include "cw_port.h"

/* From image.ld. */
extern uint8_t cw_ram_start[], cw_data_end[], cw_data_source[], cw_bss_end[];

static uint8_t *heap_end, *heap_limit, *stack_limit, *ram_end;

/* picolibc keeps errno, which malloc sets, in thread-local storage. */
static uint64_t thread_storage[8];

#ifdef __arm__
void _set_tls(void *storage); /* NOLINT(bugprone-reserved-identifier) */
#endif

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

void bare_start(size_t ram_bytes) {
    memcpy(cw_ram_start, cw_data_source, (uintptr_t)cw_data_end - (uintptr_t)cw_ram_start);
    memset(cw_data_end, 0, (uintptr_t)cw_bss_end - (uintptr_t)cw_data_end);
    heap_end = cw_bss_end;
    ram_end = cw_ram_start + ram_bytes;
    heap_limit = stack_limit = ram_end - least(ram_bytes / 4, BARE_MOST_STACK_BYTES);
#if defined(__arm__)
    _set_tls(thread_storage + 1);
#elif defined(__riscv)
    __asm__ volatile("mv tp, %0" : : "r"(thread_storage));
#else
    (void)thread_storage;
#endif
}

void bare_move_heap(uint8_t *start, size_t size) {
    heap_end = start;
    heap_limit = start + size;
    stack_limit =
        ram_end - least((uintptr_t)ram_end - (uintptr_t)cw_bss_end, BARE_MOST_STACK_BYTES);
}

void *sbrk(ptrdiff_t more) {
    if (more > heap_limit - heap_end) {
        return (void *)-1; /* NOLINT(performance-no-int-to-ptr) */
    }
    heap_end += more;
    return heap_end - more;
}

void *cw_port_alloc(size_t size) { return malloc(size); }
void cw_port_free(void *block) { free(block); }
void *cw_port_stack_limit(void) { return stack_limit; }
