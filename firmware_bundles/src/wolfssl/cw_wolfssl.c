/* wolfSSL as the core's library: what the core needs of it, and what it needs of its platform. */
#include "cw_wolfssl.h"

#include "wolfssl/wolfcrypt/hash.h"
#include "wolfssl/wolfcrypt/hmac.h"
#include "wolfssl/wolfcrypt/memory.h"

enum { SEED_BYTES = 32 };

const char CW_LIBRARY[] = "wolfSSL " LIBWOLFSSL_VERSION_STRING;
const bool CW_LIBRARY_IS_HOOKED = false;

extern const CwSetting CW_CLASSICAL_SETTINGS[], CW_CREDENTIALS_SETTINGS[],
    CW_POST_QUANTUM_SETTINGS[], CW_TLS_SETTINGS[];

const CwSetting *const CW_LIBRARY_SETTINGS[] = {CW_CLASSICAL_SETTINGS, CW_CREDENTIALS_SETTINGS,
                                                CW_POST_QUANTUM_SETTINGS, CW_TLS_SETTINGS, NULL};

const CwPrimitive *const CW_PRIMITIVES[] = {CW_WOLFSSL_CLASSICAL, CW_WOLFSSL_POST_QUANTUM, NULL};

#ifdef CW_WITH_TLS
void cw_library_start(void) { wolfSSL_Init(); }
#else
void cw_library_start(void) { wolfCrypt_Init(); }
#endif

void cw_wipe(void *data, size_t size) {
#ifdef CW_WITH_NEW_API
    wc_ForceZero(data, size);
#else
    for (volatile uint8_t *at = data; size > 0; size--) {
        *at++ = 0;
    }
#endif
}

void cw_library_error(char text[24], unsigned number) {
    static const char HEAD[] = "wolfSSL -";
    char buffer[21];
    const char *digits = cw_decimal(buffer, number);
    memcpy(text, HEAD, sizeof HEAD);
    memcpy(text + sizeof HEAD - 1, digits, strlen(digits) + 1);
}

word32 LowResTimer(void) { return (word32)cw_unix_time_s(); }
sword64 TimeNowInMilliseconds(void) { return (sword64)(cw_unix_time_us() / 1000); }

#ifndef WOLFSSL_NO_REALLOC
void *cw_wolfssl_realloc(void *block, size_t size) {
    enum { HEADER = 8 }; /* cw_calloc keeps a block's size so far before it. */
    void *larger = cw_calloc(1, size);
    if (larger != NULL && block != NULL) {
        memcpy(larger, block, cw_min(size, *(size_t *)((uint8_t *)block - HEADER)));
        cw_free(block);
    }
    return larger;
}
#endif

/* ---- Each connection has a Hash_DRBG of its own, whose seed is drawn from this pool. ---- */

static uint8_t pool[WC_SHA256_DIGEST_SIZE];
static uint64_t draws;
static bool seeded;

#if defined(HAVE_HKDF) && !defined(NO_HMAC)
static int fill_pool(CwBytes own, CwBytes extra) {
    return wc_HKDF_Extract(WC_SHA256, own.data, own.size, extra.data, extra.size, pool);
}

static int draw(uint8_t *data, size_t size) {
    return wc_HKDF_Expand(WC_SHA256, pool, sizeof pool, (const byte *)&draws, sizeof draws, data,
                          size);
}
#else
static int hash_both(CwBytes first, CwBytes second, uint8_t digest[WC_SHA256_DIGEST_SIZE]) {
    wc_Sha256 state;
    const int result = wc_InitSha256(&state) || wc_Sha256Update(&state, first.data, first.size) ||
                       wc_Sha256Update(&state, second.data, second.size) ||
                       wc_Sha256Final(&state, digest);
    wc_Sha256Free(&state);
    return result;
}

static int fill_pool(CwBytes own, CwBytes extra) { return hash_both(own, extra, pool); }

/* SHA-256 in counter mode. */
static int draw(uint8_t *data, size_t size) {
    uint8_t block[WC_SHA256_DIGEST_SIZE];
    for (size_t done = 0; done < size; done += sizeof block, draws++) {
        const CwBytes counter = {(const uint8_t *)&draws, sizeof draws};
        CW_TRY(hash_both((CwBytes){pool, sizeof pool}, counter, block));
        memcpy(data + done, block, cw_min(size - done, sizeof block));
    }
    cw_wipe(block, sizeof block);
    return 0;
}
#endif

bool cw_has_hardware_entropy(void) {
    uint8_t probe[4];
    return cw_port_entropy(probe, sizeof probe);
}

int cw_random_seed(CwBytes extra) {
    uint8_t own[SEED_BYTES] = {0};
    if (!cw_port_entropy(own, sizeof own) && extra.size < SEED_BYTES) {
        return cw_fail("entropy", "this board needs 32 random bytes from the host");
    }
    const int result = fill_pool((CwBytes){own, sizeof own}, extra);
    seeded = result == 0;
    return cw_check(result, "entropy", "seeding failed");
}

int cw_random_ready(void) { return seeded ? 0 : cw_random_seed((CwBytes){(const uint8_t *)"", 0}); }

int cw_wolfssl_seed(unsigned char *data, unsigned size) {
    draws++;
    return seeded ? draw(data, size) : -1;
}

int cw_random(void *unused, unsigned char *data, size_t size) {
    (void)unused;
    return cw_wolfssl_seed(data, size);
}

/* ---- What only the image with mbedTLS does ---- */

static int needs_mbedtls(void) {
    return cw_fail("unsupported", "only the image with mbedTLS implements that");
}

int cw_element_report(void) { return needs_mbedtls(); }
int cw_envelope_prepare(void) { return needs_mbedtls(); }
void cw_envelope_release(void) {}

int cw_envelope_seal(CwBytes message) {
    (void)message;
    return needs_mbedtls();
}

int cw_envelope_open(CwBytes sealed) {
    (void)sealed;
    return needs_mbedtls();
}
