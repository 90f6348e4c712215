/* The random generator: CTR_DRBG, seeded by the chip where it can, and by the host. */
#include "cw_core.h"
#include "mbedtls/ctr_drbg.h"
#include "mbedtls/hmac_drbg.h"
#include "mbedtls/platform_util.h"

enum { SEED_BYTES = 32 };

#ifdef MBEDTLS_CTR_DRBG_C
#define DRBG(name) mbedtls_ctr_drbg_##name
#define SEED(...) mbedtls_ctr_drbg_seed(&generator, __VA_ARGS__)
#else /* A user's own build may have only HMAC_DRBG. */
#define DRBG(name) mbedtls_hmac_drbg_##name
#define SEED(...)                                                                                  \
    mbedtls_hmac_drbg_seed(&generator, mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), __VA_ARGS__)
#endif

static DRBG(context) generator;
static bool seeded;

/* On a chip without a source, all entropy comes from the host, as additional input. */
static int gather(void *unused, unsigned char *data, size_t size) {
    (void)unused;
    if (!cw_port_entropy(data, size)) {
        memset(data, 0, size);
    }
    return 0;
}

bool cw_has_hardware_entropy(void) {
    uint8_t probe[4];
    return cw_port_entropy(probe, sizeof probe);
}

int cw_random_seed(CwBytes extra) {
    if (extra.size < SEED_BYTES && !cw_has_hardware_entropy()) {
        return cw_fail("entropy", "this board needs 32 random bytes from the host");
    }
    /* Starting afresh also leaves no key schedule from before an accelerator was switched. */
    if (seeded) {
        DRBG(free)(&generator);
    }
    DRBG(init)(&generator);
    const int result = SEED(gather, NULL, extra.data, extra.size);
    seeded = result == 0;
    return cw_check(result, "entropy", "seeding failed");
}

int cw_random_ready(void) { return seeded ? 0 : cw_random_seed((CwBytes){NULL, 0}); }

int cw_random(void *unused, unsigned char *data, size_t size) {
    (void)unused;
    int result = seeded ? 0 : MBEDTLS_ERR_CTR_DRBG_ENTROPY_SOURCE_FAILED;
    for (size_t done = 0; done < size && result == 0; done += MBEDTLS_CTR_DRBG_MAX_REQUEST) {
        result = DRBG(random)(&generator, data + done,
                              cw_min(size - done, MBEDTLS_CTR_DRBG_MAX_REQUEST));
    }
    return result;
}
