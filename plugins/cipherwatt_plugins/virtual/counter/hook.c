/* Unicorn calls this before each block of the firmware's instructions. Python would take a hundred
 * times as long, and users have no compiler: so `python -m tools.model --hook` compiles it for each
 * kind of computer, into hook.json. It may use no global and call no library.
 */
#include <stdint.h>

#ifndef CONVENTION
#define CONVENTION
#endif

enum { CLASSES = 5, COUNTS = 7, CLASS_BITS = 12, LINE_BYTES = 32, STEPS = 4096 };
enum { JUMPS = CLASSES, MISSES };

/* One call stack: a function, and the stack that called it. Node 0 is the empty stack. NODE, in
 * call_tree.py, has the same fields. */
typedef struct {
    uint64_t counts[COUNTS];
    uint64_t calls;
    uint32_t function, parent, first_child, sibling;
} Node;

/* Where an address has led from a node. Looking it up is quicker than searching the tree again. */
typedef struct {
    uint64_t key;
    uint32_t node, calls, function_start, function_size;
} Step;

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
    Step *steps;
    uint64_t node, node_count, most_nodes;
    /* The counts when the running function was entered or returned to. */
    uint64_t entered[COUNTS];
    /* The firmware's phase, in its RAM. The nodes get no counts while it waits. */
    const uint8_t *phase;
    uint64_t first_waiting_phase;
} State;

#define INLINE static inline __attribute__((always_inline))

/* Code that is reached at its start was called, by a tail call too. Any other place is a return
 * if its function is on the stack. So no instruction is decoded, and millicode needs no rule. */
INLINE void find_step(State *state, uint32_t from, uint64_t start, Step *step) {
    Node *const nodes = state->nodes;
    const uint32_t function = state->functions[start / 2];
    step->function_start = state->starts[function];
    step->function_size = state->starts[function + 1] - step->function_start;
    uint32_t found = start == step->function_start ? 0 : from;
    while (found != 0 && nodes[found].function != function) {
        found = nodes[found].parent;
    }
    step->calls = found == 0;
    if (found == 0) {
        found = nodes[from].first_child;
        while (found != 0 && nodes[found].function != function) {
            found = nodes[found].sibling;
        }
    }
    if (found == 0 && state->node_count < state->most_nodes) {
        found = (uint32_t)state->node_count++;
        nodes[found].function = function;
        nodes[found].parent = from;
        nodes[found].sibling = nodes[from].first_child;
        nodes[from].first_child = found;
    }
    step->node = found == 0 ? from : found;
}

INLINE void change_function(State *state, uint64_t start) {
    const uint64_t from = state->node;
    const uint64_t key = from << 32U | start | 1U;
    Step *const step = &state->steps[(from * 5 + start / 2) % STEPS];
    if (__builtin_expect(step->key != key, 0)) {
        step->key = key;
        find_step(state, (uint32_t)from, start, step);
    }
    state->node = step->node;
    state->function_start = step->function_start;
    state->function_size = step->function_size;
    if (*state->phase < state->first_waiting_phase) {
        Node *const left = &state->nodes[from];
        for (int i = 0; i < COUNTS; i++) {
            left->counts[i] += state->counts[i] - state->entered[i];
        }
        state->nodes[state->node].calls += step->calls;
    }
    for (int i = 0; i < COUNTS; i++) {
        state->entered[i] = state->counts[i];
    }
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
