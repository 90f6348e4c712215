/* wolfSSL's ML-KEM and ML-DSA as primitives. Secret keys come as their seeds. */
#include "cw_wolfssl.h"

const CwSetting CW_POST_QUANTUM_SETTINGS[] = {CW_SETTING_LEVEL, CW_SETTINGS_END};

#if defined(CW_WITH_ML_KEM) || defined(CW_WITH_ML_DSA)
enum { KEM_SEED = 64, DSA_SEED = 32, SHARED = 32 };
enum { KEY_PAIR, WITH_PUBLIC, WITH_SECRET };

typedef struct {
    const char *name;
    int type;
    word32 seed_bytes, public_bytes, result_bytes;
} Level;

static const Level LEVELS[] = {
#ifdef CW_WITH_ML_KEM
    {"ml-kem-768", WC_ML_KEM_768, KEM_SEED, 1184, 1088},
    {"ml-kem-1024", WC_ML_KEM_1024, KEM_SEED, 1568, 1568},
#endif
#ifdef CW_WITH_ML_DSA
    {"ml-dsa-44", WC_ML_DSA_44, DSA_SEED, 1312, 2420},
    {"ml-dsa-65", WC_ML_DSA_65, DSA_SEED, 1952, 3309},
    {"ml-dsa-87", WC_ML_DSA_87, DSA_SEED, 2592, 4627},
#endif
};

typedef struct {
    WC_RNG random;
    union {
#ifdef CW_WITH_ML_KEM
        MlKemKey kem;
#endif
#ifdef CW_WITH_ML_DSA
        wc_MlDsaKey dsa;
#endif
    };
} State;

static const Level *level;

static State *state(void) { return cw_job.state; }
static int given(bool well) { return well ? 0 : cw_fail("setting", "an input has a wrong length"); }

static void release(void) {
#if !defined(CW_WITH_ML_DSA)
    wc_MlKemKey_Free(&state()->kem);
#elif !defined(CW_WITH_ML_KEM)
    wc_MlDsaKey_Free(&state()->dsa);
#else
    if (level->seed_bytes == KEM_SEED) {
        wc_MlKemKey_Free(&state()->kem);
    } else {
        wc_MlDsaKey_Free(&state()->dsa);
    }
#endif
    wc_FreeRng(&state()->random);
}

static int prepare(word32 seed_bytes) {
    level = NULL;
    for (size_t i = 0; i < CW_COUNT(LEVELS); i++) {
        if (LEVELS[i].seed_bytes == seed_bytes &&
            cw_equal(LEVELS[i].name, cw_text(CW_SETTING_LEVEL))) {
            level = &LEVELS[i];
        }
    }
    if (level == NULL) {
        return cw_fail("unsupported", "there is no such parameter set");
    }
    return given(cw_job.variant == WITH_PUBLIC ? cw_job.public_key.size == level->public_bytes
                                               : cw_job.secret.size == seed_bytes) ||
           cw_job_state(sizeof(State), release) || cw_crypto(wc_InitRng(&state()->random)) ||
           cw_output_resize(level->public_bytes);
}
#endif

#ifdef CW_WITH_ML_KEM_KEYGEN
static int kem_key_pair(void) {
    MlKemKey *key = &state()->kem;
    return cw_crypto(wc_MlKemKey_MakeKeyWithRandom(key, cw_job.secret.data, KEM_SEED)) ||
           cw_crypto(wc_MlKemKey_EncodePublicKey(key, cw_output.data, level->public_bytes));
}
#endif

#ifdef CW_WITH_ML_KEM
static int prepare_kem(void) {
    CW_TRY(prepare(KEM_SEED));
    CW_TRY(cw_crypto(wc_MlKemKey_Init(&state()->kem, level->type, NULL, INVALID_DEVID)));
#ifdef CW_WITH_ML_KEM_DECAPSULATE
    if (cw_job.variant == WITH_SECRET) {
        return kem_key_pair() || cw_output_resize(SHARED);
    }
#endif
    return cw_job.variant == WITH_PUBLIC ? cw_output_resize(level->result_bytes + SHARED) : 0;
}
#endif

#ifdef CW_WITH_ML_KEM_ENCAPSULATE
/* It starts from the key's bytes, as FIPS 203 does. */
static int encapsulate(void) {
    MlKemKey *key = &state()->kem;
    return cw_crypto(
               wc_MlKemKey_DecodePublicKey(key, cw_job.public_key.data, level->public_bytes)) ||
           cw_crypto(wc_MlKemKey_Encapsulate(
               key, cw_output.data, cw_output.data + level->result_bytes, &state()->random));
}
#endif

#ifdef CW_WITH_ML_KEM_DECAPSULATE
static int decapsulate(void) {
    return cw_crypto(wc_MlKemKey_Decapsulate(&state()->kem, cw_output.data, cw_job.message.data,
                                             cw_job.message.size));
}
#endif

#ifdef CW_WITH_ML_DSA_KEYGEN
static int dsa_key_pair(void) {
    word32 size = level->public_bytes;
    return cw_crypto(wc_MlDsaKey_MakeKeyFromSeed(&state()->dsa, cw_job.secret.data)) ||
           cw_crypto(wc_MlDsaKey_ExportPubRaw(&state()->dsa, cw_output.data, &size));
}
#endif

#ifdef CW_WITH_ML_DSA
static int prepare_dsa(void) {
    CW_TRY(prepare(DSA_SEED));
    wc_MlDsaKey *key = &state()->dsa;
    CW_TRY(cw_crypto(wc_MlDsaKey_Init(key, NULL, INVALID_DEVID)) ||
           cw_crypto(wc_MlDsaKey_SetParams(key, (byte)level->type)));
#ifdef CW_WITH_ML_DSA_VERIFY
    if (cw_job.variant == WITH_PUBLIC) {
        return cw_crypto(
                   wc_MlDsaKey_ImportPubRaw(key, cw_job.public_key.data, level->public_bytes)) ||
               cw_output_resize(0);
    }
#endif
#ifdef CW_WITH_ML_DSA_SIGN
    return cw_job.variant == WITH_SECRET &&
           (dsa_key_pair() || cw_output_resize(level->result_bytes));
#else
    return 0;
#endif
}
#endif

#ifdef CW_WITH_ML_DSA_SIGN
static int sign(void) {
    word32 size = level->result_bytes;
    return cw_crypto(wc_MlDsaKey_SignCtx(&state()->dsa, NULL, 0, cw_output.data, &size,
                                         cw_job.message.data, cw_job.message.size,
                                         &state()->random));
}
#endif

#ifdef CW_WITH_ML_DSA_VERIFY
static int verify(void) {
    int good = 0;
    return cw_crypto(wc_MlDsaKey_VerifyCtx(&state()->dsa, cw_job.signature.data,
                                           cw_job.signature.size, NULL, 0, cw_job.message.data,
                                           cw_job.message.size, &good)) ||
           cw_crypto(good ? 0 : SIG_VERIFY_E);
}
#endif

const CwPrimitive CW_WOLFSSL_POST_QUANTUM[] = {
#ifdef CW_WITH_ML_KEM_KEYGEN
    {"ml-kem-keygen", prepare_kem, kem_key_pair, KEY_PAIR},
#endif
#ifdef CW_WITH_ML_KEM_ENCAPSULATE
    {"ml-kem-encapsulate", prepare_kem, encapsulate, WITH_PUBLIC},
#endif
#ifdef CW_WITH_ML_KEM_DECAPSULATE
    {"ml-kem-decapsulate", prepare_kem, decapsulate, WITH_SECRET},
#endif
#ifdef CW_WITH_ML_DSA_KEYGEN
    {"ml-dsa-keygen", prepare_dsa, dsa_key_pair, KEY_PAIR},
#endif
#ifdef CW_WITH_ML_DSA_SIGN
    {"ml-dsa-sign", prepare_dsa, sign, WITH_SECRET},
#endif
#ifdef CW_WITH_ML_DSA_VERIFY
    {"ml-dsa-verify", prepare_dsa, verify, WITH_PUBLIC},
#endif
    {NULL, NULL, NULL, 0},
};
