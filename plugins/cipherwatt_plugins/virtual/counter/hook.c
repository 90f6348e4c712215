/* Unicorn calls this before each block of the firmware's instructions. Python would take a hundred
 * times as long, and users have no compiler: so `python -m tools.model --hook` compiles it for each
 * kind of computer, into hook.json. It may use no global and call no library.
 */
#include <stdint.h>

#ifndef CONVENTION
#define CONVENTION
#endif

enum { CLASSES = 5, COUNTS = 7, CLASS_BITS = 12, LINE_BYTES = 32 };
enum { JUMPS = CLASSES, MISSES };

/* One call stack: a function, and the stack that called it. Node 0 is the empty stack. NODE, in
 * call_tree.py, has the same fields. */
typedef struct {
    uint64_t counts[COUNTS];
    uint64_t calls;
    uint32_t function, parent, first_child, sibling;
} Node;

/* State, in __init__.py, has the same fields. */
typedef struct {
    uint64_t counts[COUNTS];
    uint64_t limit;
    uint64_t base, next;
    /* For each halfword, the instructions from there on, with a field for each class. */
    const uint64_t *sums;
    /* For each line of flash, the count of misses at which it leaves the cache. */
    uint64_t *expiries;
    uint64_t lines;
    CONVENTION int (*stop)(void *engine);
    /* The running function. Without a profile, it is all of the code. */
    uint64_t function_start, function_size;
    /* For each halfword, its function; and for each function, its start. */
    const uint16_t *functions;
    const uint32_t *starts;
    Node *nodes;
    uint64_t node, node_count, most_nodes;
    /* The counts when the running function was entered or returned to. */
    uint64_t entered[COUNTS];
    /* The firmware's phase, in its RAM. The nodes get no counts while it waits. */
    const uint8_t *phase;
    uint64_t first_waiting_phase;
} State;

/* Code that is reached at its start was called, by a tail call too. Any other place is a return
 * if its function is on the stack. So no instruction is decoded, and millicode needs no rule. */
static inline __attribute__((always_inline)) void change_function(State *state, uint64_t start) {
    Node *const nodes = state->nodes;
    const uint32_t caller = (uint32_t)state->node;
    const uint64_t computing = *state->phase < state->first_waiting_phase;
    for (int i = 0; i < COUNTS; i++) {
        nodes[caller].counts[i] += (state->counts[i] - state->entered[i]) & -computing;
        state->entered[i] = state->counts[i];
    }
    const uint32_t function = state->functions[start / 2];
    state->function_start = state->starts[function];
    state->function_size = state->starts[function + 1] - state->function_start;
    uint32_t found = start == state->function_start ? 0 : caller;
    while (found != 0 && nodes[found].function != function) {
        found = nodes[found].parent;
    }
    if (found == 0) {
        found = nodes[caller].first_child;
        while (found != 0 && nodes[found].function != function) {
            found = nodes[found].sibling;
        }
        if (found == 0) {
            if (state->node_count == state->most_nodes) {
                return;
            }
            found = (uint32_t)state->node_count++;
            nodes[found].function = function;
            nodes[found].parent = caller;
            nodes[found].sibling = nodes[caller].first_child;
            nodes[caller].first_child = found;
        }
        nodes[found].calls += computing;
    }
    state->node = found;
}

CONVENTION void hook(void *engine, uint64_t address, uint32_t size, State *state) {
    if (state->counts[0] >= state->limit) {
        state->stop(engine); /* The block has not begun, and the next slice begins with it. */
        return;
    }
    const uint64_t start = address - state->base;
    const uint64_t end = start + size;
    if (start - state->function_start >= state->function_size) {
        change_function(state, start);
    }
    const uint64_t block = state->sums[start / 2] - state->sums[end / 2];
    for (int i = 0; i < CLASSES; i++) {
        state->counts[i] += (block >> (CLASS_BITS * i)) % (1U << CLASS_BITS);
    }
    state->counts[JUMPS] += start != state->next;
    state->next = end;
    for (uint64_t line = start / LINE_BYTES; line * LINE_BYTES < end; line++) {
        if (state->expiries[line] <= state->counts[MISSES] && state->lines != 0) {
            state->counts[MISSES]++;
            state->expiries[line] = state->counts[MISSES] + state->lines;
        }
    }
}
