/* mbedTLS as the core's library. */
#include "cw_primitive.h"
#include "mbedtls/build_info.h"
#include "mbedtls/ecp.h"
#include "mbedtls/platform.h"
#include "mbedtls/platform_util.h"

const char CW_LIBRARY[] = "mbedTLS " MBEDTLS_VERSION_STRING;

#ifdef CW_BUNDLED
const bool CW_LIBRARY_IS_HOOKED = true;
#else
const bool CW_LIBRARY_IS_HOOKED = false;
#endif

extern const CwSetting CW_ENVELOPE_SETTINGS[], CW_KEYS_SETTINGS[], CW_PUBLIC_KEY_SETTINGS[],
    CW_TLS_SETTINGS[], CW_OTHER_LIBRARIES_SETTINGS[], CW_POST_QUANTUM_SETTINGS[];

const CwSetting *const CW_LIBRARY_SETTINGS[] = {
    CW_ENVELOPE_SETTINGS,
    CW_KEYS_SETTINGS,
    CW_PUBLIC_KEY_SETTINGS,
    CW_TLS_SETTINGS,
#ifdef CW_WITH_EVERYTHING
    CW_OTHER_LIBRARIES_SETTINGS,
    CW_POST_QUANTUM_SETTINGS,
#endif
    NULL,
};

const CwPrimitive *const CW_PRIMITIVES[] = {
    CW_SYMMETRIC,
    CW_PUBLIC_KEY,
#ifdef CW_WITH_EVERYTHING
    CW_OTHER_LIBRARIES,
    CW_POST_QUANTUM,
#endif
    NULL,
};

#ifdef CW_BUNDLED
void cw_library_start(void) { mbedtls_platform_set_calloc_free(cw_calloc, cw_free); }
#else
/* The Wi-Fi supplicant uses the same mbedTLS from its own task, on the other CPU. */
static void *shared_calloc(size_t count, size_t size) {
    return cw_port_in_other_task() ? cw_calloc_uncounted(count, size) : cw_calloc(count, size);
}

void cw_library_start(void) { mbedtls_platform_set_calloc_free(shared_calloc, cw_free); }

void cw_library_report(void) {
#ifdef MBEDTLS_ECP_NIST_OPTIM
    cw_info_number("nist_optimisation", 1);
#else
    cw_info_number("nist_optimisation", 0);
#endif
    cw_info_number("fixed_point", MBEDTLS_ECP_FIXED_POINT_OPTIM);
    cw_info_number("window_size", MBEDTLS_ECP_WINDOW_SIZE);
}
#endif

void cw_wipe(void *data, size_t size) { mbedtls_platform_zeroize(data, size); }

void cw_library_error(char text[24], unsigned number) {
    static const char FORM[] = "mbedTLS -0x0000";
    memcpy(text, FORM, sizeof FORM);
    for (size_t i = 0; i < 4; i++) {
        text[sizeof FORM - 2 - i] = "0123456789ABCDEF"[(number >> (4 * i)) & 15U];
    }
}
