/* Configures mlkem-native and mldsa-native: portable C, with their large buffers on the heap. */
#ifndef CW_POST_QUANTUM_CONFIG_H
#define CW_POST_QUANTUM_CONFIG_H

#include <stddef.h>

/* Both libraries declare their buffers as aligned to 32 bytes. */
void *cw_aligned_calloc(size_t size);
void cw_aligned_free(void *block);

#define MLD_CONFIG_NAMESPACE_PREFIX mldsa
#define MLD_CONFIG_MULTILEVEL_BUILD
#define MLD_CONFIG_NO_RANDOMIZED_API
#define MLD_CONFIG_SERIAL_FIPS202_ONLY
#define MLD_CONFIG_CUSTOM_ALLOC_FREE
#define MLD_CUSTOM_ALLOC(v, T, N) T *v = cw_aligned_calloc((N) * sizeof(T)) /* NOLINT: declares */
#define MLD_CUSTOM_FREE(v, T, N) cw_aligned_free(v)

#define MLK_CONFIG_NAMESPACE_PREFIX mlkem
#define MLK_CONFIG_MULTILEVEL_BUILD
#define MLK_CONFIG_NO_RANDOMIZED_API
#define MLK_CONFIG_SERIAL_FIPS202_ONLY
#define MLK_CONFIG_FIPS202_CUSTOM_HEADER "post_quantum_sha3.h"
#define MLK_CONFIG_CUSTOM_ALLOC_FREE
#define MLK_CUSTOM_ALLOC MLD_CUSTOM_ALLOC
#define MLK_CUSTOM_FREE MLD_CUSTOM_FREE

#endif
