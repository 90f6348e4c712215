#ifndef CW_BARE_H
#define CW_BARE_H

#include <stddef.h>
#include <stdint.h>

/* A memory-mapped register. */
#define REGISTER(address) (*(volatile uint32_t *)(uintptr_t)(address)) /* NOLINT */

/* A user's own build may need more stack than its board has, and must get far enough to say so. */
#ifdef CW_OWN_BUILD
enum { BARE_LENT_STACK_BYTES = 65536, BARE_MOST_STACK_BYTES = 65536 };
#else
enum { BARE_LENT_STACK_BYTES = 0, BARE_MOST_STACK_BYTES = 16384 };
#endif

/* Sets up data, heap and the C library. The stack pointer is at the end of RAM already. */
void bare_start(size_t ram_bytes);

/* For a simulated chip, before the first allocation: puts the heap into other memory, and leaves
 * all of the chip's own to data and stack. */
void bare_move_heap(uint8_t *start, size_t size);

void *sbrk(ptrdiff_t more);

#endif
