/* Primitives, and the key handling that they share with the envelopes. */
#ifndef CW_PRIMITIVE_H
#define CW_PRIMITIVE_H

#include "cw_core.h"
#include "mbedtls/pk.h"

/* `prepare` loads keys and sizes cw_output; `step` is what gets looped and measured.
 * `variant` tells them which of a family is meant. A table ends with a NULL name. */
typedef struct {
    const char *name;
    int (*prepare)(void);
    int (*step)(void);
    int variant;
} CwPrimitive;

/* The chosen primitive's inputs, looked up once. `state` is its own, and zero at first. */
extern struct CwJob {
    int variant;
    CwBytes secret, public_key, iv, message, signature;
    void *state;
    void (*release)(void);
} cw_job;

/* Allocates `cw_job.state`. `release` may be NULL, and need not free the state itself. */
int cw_job_state(size_t size, void (*release)(void));
int cw_crypto(int result);

extern const CwPrimitive CW_SYMMETRIC[], CW_PUBLIC_KEY[], CW_OTHER_LIBRARIES[], CW_POST_QUANTUM[];

typedef struct {
    mbedtls_ecp_group group;
    mbedtls_mpi secret, shared;
    mbedtls_ecp_point own, peer;
    size_t field_bytes, order_bytes, point_bytes;
    bool montgomery;
} CwCurveKeys;

/* Loads the curve that `curve` numbers, and `secret` and `public` where they are set. */
int cw_curve_load(CwCurveKeys *keys);
int cw_curve_read_peer(CwCurveKeys *keys, CwBytes point);
int cw_curve_generate(CwCurveKeys *keys, uint8_t *point);
int cw_curve_agree(CwCurveKeys *keys, uint8_t *shared);
void cw_curve_free(CwCurveKeys *keys);

/* Loads `secret` or else `public`, for SHA-256 with this padding. */
int cw_rsa_load(mbedtls_pk_context *key, int padding);

#endif
