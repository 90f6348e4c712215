/* The virtual board's accelerators. docs/contributing/virtual-board.md lists their registers. */
#include "cw_hooks.h"
#include "registers.h"

enum { BIGNUM = 0x50, SHA = 0x54, AES = 0x58, BIGNUM_WORDS = 0x60 };
enum { ECC = 0x100, EXTRAS = 0x104 };
enum { HAS_SHA_512 = 1, HAS_AES_192 = 2, KNOWN = 0x100 };
enum { BLOCK_ENCRYPT, BLOCK_DECRYPT, CHAINED, CONTINUES = 0x100 };

/* Reading a register costs the emulator far more than an instruction. */
size_t cw_port_power_words(void) {
    static size_t words;
    if (words == 0) {
        words = AT(BIGNUM_WORDS);
    }
    return words;
}

static bool has(uint32_t extra) {
    static uint32_t extras;
    if (extras == 0) {
        extras = AT(EXTRAS) | KNOWN;
    }
    return (extras & extra) != 0;
}

bool cw_port_multiply(uint32_t *z, const uint32_t *x, size_t x_words, const uint32_t *y,
                      size_t y_words) {
    const uintptr_t job[] = {0, x_words, (uintptr_t)z, (uintptr_t)x, (uintptr_t)y, 0, y_words};
    start(BIGNUM, (uintptr_t)job);
    return true;
}

bool cw_port_power(uint32_t *z, const uint32_t *x, const uint32_t *y, size_t y_words,
                   const uint32_t *m, const uint32_t *rr, uint32_t m_prime, size_t words) {
    const uintptr_t job[] = {1,      words, (uintptr_t)z, (uintptr_t)x, (uintptr_t)y, (uintptr_t)m,
                             y_words};
    (void)rr;
    (void)m_prime;
    if (words > cw_port_power_words()) {
        return false;
    }
    start(BIGNUM, (uintptr_t)job);
    return true;
}

bool cw_port_ecc_multiply(uint32_t *x, uint32_t *y, const uint32_t *k, size_t words) {
    const uintptr_t job[] = {words, (uintptr_t)x, (uintptr_t)y, (uintptr_t)k};
    start(ECC, (uintptr_t)job);
    return true;
}

#define OWNER(type, state) ((void *)((uint8_t *)(state) - offsetof(type, state)))

/* mbedTLS stands in for the accelerator. The board charges the accelerator's time for it, not its
 * own. */
bool cw_port_sha_blocks(uint32_t kind, void *state, const uint8_t *blocks, size_t count) {
    const size_t size = kind == 512 ? 128 : 64;
    if (kind == 512 && !has(HAS_SHA_512)) {
        return false;
    }
    start(SHA, count * size);
    for (const uint8_t *block = blocks; block < blocks + (count * size); block += size) {
        switch (kind) {
#ifdef MBEDTLS_SHA1_C
        case 1:
            soft_mbedtls_internal_sha1_process(OWNER(mbedtls_sha1_context, state), block);
            break;
#endif
#if defined(MBEDTLS_SHA224_C) || defined(MBEDTLS_SHA256_C)
        case 256:
            soft_mbedtls_internal_sha256_process(OWNER(mbedtls_sha256_context, state), block);
            break;
#endif
        default:
#if defined(MBEDTLS_SHA384_C) || defined(MBEDTLS_SHA512_C)
            soft_mbedtls_internal_sha512_process(OWNER(mbedtls_sha512_context, state), block);
#endif
            break;
        }
    }
    start(SHA, 0);
    return true;
}

bool cw_port_sha_block(uint32_t kind, void *state, const uint8_t *block) {
    return cw_port_sha_blocks(kind, state, block, 1);
}

static bool aes_held;
static uint32_t aes_flags;

void cw_port_aes_hold(bool held) {
    aes_held = held;
    aes_flags = 0;
}

static bool cipher(uint32_t operation, const uint8_t *key, size_t key_bytes, const uint8_t *iv,
                   const uint8_t *input, const uint8_t *output, size_t size) {
    const uintptr_t job[] = {
        operation | aes_flags, key_bytes, (uintptr_t)key, (uintptr_t)input, (uintptr_t)output,
        (uintptr_t)iv,         size};
    if (key_bytes == 24 && !has(HAS_AES_192)) {
        return false;
    }
    start(AES, (uintptr_t)job);
    aes_flags = aes_held ? CONTINUES : 0;
    return true;
}

bool cw_port_aes_block(bool decrypt, const uint8_t *key, size_t key_bytes, const uint8_t input[16],
                       uint8_t output[16]) {
    return cipher(decrypt ? BLOCK_DECRYPT : BLOCK_ENCRYPT, key, key_bytes, NULL, input, output, 16);
}

bool cw_port_aes_blocks(CwChain chain, const uint8_t *key, size_t key_bytes, uint8_t iv[16],
                        const uint8_t *input, uint8_t *output, size_t size) {
    return cipher(CHAINED + chain, key, key_bytes, iv, input, output, size);
}
