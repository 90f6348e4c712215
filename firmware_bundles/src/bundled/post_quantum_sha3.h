/* mlkem-native brings no SHA-3, so it gets SHAKE from mldsa-native and the hashes from mbedTLS. */
#ifndef CW_POST_QUANTUM_SHA3_H
#define CW_POST_QUANTUM_SHA3_H

#define MLD_CONFIG_PARAMETER_SET 44
#include "mbedtls/sha3.h"
#include "src/fips202/fips202.h"

#define mlk_shake128ctx mld_shake128ctx
#define mlk_shake128_init mld_shake128_init
#define mlk_shake128_release mld_shake128_release
#define mlk_shake256 mld_shake256
#define mlk_shake128_absorb_once(state, input, size)                                               \
    (mld_shake128_absorb(state, input, size), mld_shake128_finalize(state))
#define mlk_shake128_squeezeblocks(output, blocks, state)                                          \
    mld_shake128_squeeze(output, (size_t)(blocks) * SHAKE128_RATE, state)
#define mlk_sha3_256(output, input, size) mbedtls_sha3(MBEDTLS_SHA3_256, input, size, output, 32)
#define mlk_sha3_512(output, input, size) mbedtls_sha3(MBEDTLS_SHA3_512, input, size, output, 64)

#endif
