/* What the files around wolfSSL share. They take the place of those that call mbedTLS. */
#ifndef CW_WOLFSSL_H
#define CW_WOLFSSL_H

#include "cw_primitive.h"
#include "cw_wolfssl_features.h"

#include "wolfssl/ssl.h"

/* cw_check, for the calls that answer WOLFSSL_SUCCESS. */
static inline int cw_succeeded(int result, const char *code, const char *text) {
    return result == WOLFSSL_SUCCESS ? 0 : cw_check(result, code, text) | cw_fail(code, text);
}

/* For what a user's settings leave out. */
#define CW_LEFT_OUT(what) cw_fail("unsupported", "this wolfSSL is built without " what)

/* Gives a context the certificates, raw keys or shared key of the settings. */
int cw_wolfssl_credentials(WOLFSSL_CTX *context, bool server);

extern const CwPrimitive CW_WOLFSSL_CLASSICAL[], CW_WOLFSSL_POST_QUANTUM[];

#endif
