/* Takes the place of the files that a user's own build of mbedTLS leaves out. */
#include "cw_primitive.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))

WEAK const CwSetting CW_ENVELOPE_SETTINGS[] = {CW_SETTINGS_END};
WEAK const CwSetting CW_KEYS_SETTINGS[] = {CW_SETTINGS_END};
WEAK const CwSetting CW_PUBLIC_KEY_SETTINGS[] = {CW_SETTINGS_END};
WEAK const CwSetting CW_TLS_SETTINGS[] = {CW_SETTINGS_END};
WEAK const CwPrimitive CW_SYMMETRIC[] = {{NULL, NULL, NULL, 0}};
WEAK const CwPrimitive CW_PUBLIC_KEY[] = {{NULL, NULL, NULL, 0}};

static int absent(void) { return cw_fail("unsupported", "this build does not contain that"); }

WEAK int cw_envelope_prepare(void) { return absent(); }
WEAK int cw_envelope_seal(CwBytes message) { return absent(); }
WEAK int cw_envelope_open(CwBytes sealed) { return absent(); }
WEAK void cw_envelope_release(void) {}

WEAK int cw_tls_prepare(bool server, bool datagram) { return absent(); }
WEAK int cw_tls_handshake(void) { return absent(); }
WEAK int cw_tls_receive(uint8_t *data, size_t size) { return absent(); }
WEAK int cw_tls_send(const uint8_t *data, size_t size) { return absent(); }
WEAK void cw_tls_close(bool politely) {}
WEAK size_t cw_tls_save(uint8_t *data, size_t room) { return 0; }
WEAK int cw_tls_load(CwBytes saved) { return absent(); }
WEAK void cw_tls_report(void) {}
WEAK void cw_tls_release(void) {}
