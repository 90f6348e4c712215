/* The board's identity, the settings that it implements, and those that outlive a workload. */
#include "cw_core.h"

CwBoard cw_board = {
    .nist_optimisation = CW_DEFAULT_NIST_OPTIMISATION,
    .fixed_point = CW_DEFAULT_FIXED_POINT,
    .window_size = CW_DEFAULT_WINDOW_SIZE,
    .keep_peer_certificate = CW_DEFAULT_KEEP_PEER_CERTIFICATE,
    .tls_in_bytes = CW_DEFAULT_TLS_IN_BYTES,
    .tls_out_bytes = CW_DEFAULT_TLS_OUT_BYTES,
    .baud = CW_DEFAULT_BAUD,
};

static uint64_t unix_offset_us;

uint64_t cw_unix_time_us(void) { return unix_offset_us + cw_port_time_us(); }
uint64_t cw_unix_time_s(void) { return cw_unix_time_us() / 1000000; }

void cw_set_unix_time_us(uint64_t now_us) {
    unix_offset_us = now_us - cw_port_time_us();
    cw_port_set_date(now_us / 1000000);
}

static bool is_listed(const CwSetting *const *lists, CwSetting setting) {
    for (; *lists != NULL; lists++) {
        for (const CwSetting *listed = *lists; *listed != CW_SETTINGS_END; listed++) {
            if (*listed == setting) {
                return true;
            }
        }
    }
    return false;
}

static bool is_read_by_a_file(CwSetting setting) {
    static const CwSetting *const ALWAYS[] = {CW_HTTP_SETTINGS,
                                              CW_MAIN_SETTINGS,
                                              CW_MQTT_SETTINGS,
                                              CW_PRIMITIVE_SETTINGS,
                                              CW_SLEEP_SETTINGS,
                                              CW_STREAM_SETTINGS,
                                              NULL};
    static const CwSetting *const WITH_WIFI[] = {CW_NET_SETTINGS, CW_WIFI_SETTINGS, NULL};
    return is_listed(ALWAYS, setting) || is_listed(CW_LIBRARY_SETTINGS, setting) ||
           (cw_port_has_wifi() && is_listed(WITH_WIFI, setting));
}

static bool has_accelerator(uint32_t mask) {
    return CW_LIBRARY_IS_HOOKED && (cw_port_accelerators() & mask) != 0;
}

static bool has_options(void) {
#ifdef CW_OWN_BUILD
    return false; /* They are compiled in. */
#else
    return CW_LIBRARY_IS_HOOKED;
#endif
}

/* Each board setting has a case here, and one in cw_board_set. */
bool cw_implements(CwSetting setting) {
    switch (setting) {
    case CW_SETTING_CLOCK_MHZ:
    case CW_SETTING_BAUD:
    case CW_SETTING_TIME:
    case CW_SETTING_ENTROPY:
    case CW_SETTING_LINK:
    case CW_SETTING_HEAP_LIMIT_BYTES:
        return true;
    case CW_SETTING_BIGNUM_ACCELERATOR:
    case CW_SETTING_RSA_DRIVER:
        return has_accelerator(CW_ACCELERATOR_BIGNUM);
    case CW_SETTING_SHA_ACCELERATOR:
        return has_accelerator(CW_ACCELERATOR_SHA);
    case CW_SETTING_AES_ACCELERATOR:
        return has_accelerator(CW_ACCELERATOR_AES);
    case CW_SETTING_ECC_ACCELERATOR:
        return has_accelerator(CW_ACCELERATOR_ECC);
    case CW_SETTING_NIST_OPTIMISATION:
    case CW_SETTING_FIXED_POINT:
    case CW_SETTING_WINDOW_SIZE:
    case CW_SETTING_TLS_IN_BYTES:
    case CW_SETTING_TLS_OUT_BYTES:
    case CW_SETTING_DYNAMIC_BUFFERS:
    case CW_SETTING_KEEP_PEER_CERTIFICATE:
        return has_options();
    case CW_SETTING_SECURE_ELEMENT:
        return has_options() && cw_port_has_i2c();
    case CW_SETTING_BESIDE_WIFI:
        return cw_port_simulated();
    case CW_SETTING_MARKER_PIN:
        return cw_port_has_pin(CW_PIN_MARKER);
    case CW_SETTING_SDA_PIN:
        return CW_LIBRARY_IS_HOOKED && cw_port_has_pin(CW_PIN_SDA);
    case CW_SETTING_SCL_PIN:
        return CW_LIBRARY_IS_HOOKED && cw_port_has_pin(CW_PIN_SCL);
    default:
        return is_read_by_a_file(setting);
    }
}

static int require(CwSetting setting, bool supported) {
    return supported ? 0 : cw_refuse_value(setting);
}

static int use_accelerator(uint32_t mask, bool on) {
    cw_board.accelerators = on ? cw_board.accelerators | mask : cw_board.accelerators & ~mask;
    cw_port_use_accelerators(cw_board.accelerators);
    return 0;
}

int cw_board_set(CwSetting setting, CwBytes value) {
    const uint32_t number = (uint32_t)cw_parse_number(value);
    const bool on = number != 0;
    switch (setting) {
    case CW_SETTING_CLOCK_MHZ:
        CW_TRY(require(setting, cw_port_set_clock_mhz(number)));
        cw_info_number("clock_mhz", cw_port_clock_mhz());
        return 0;
    case CW_SETTING_BAUD:
        CW_TRY(require(setting, cw_port_has_baud(number)));
        cw_board.baud = number;
        return 0;
    case CW_SETTING_TIME:
        cw_set_unix_time_us(cw_parse_number(value) * 1000000);
        return 0;
    case CW_SETTING_ENTROPY:
        return cw_random_seed(value);
    case CW_SETTING_LINK:
        CW_TRY(require(setting, cw_is(value, "wifi") ? cw_port_has_wifi() : cw_is(value, "wire")));
        cw_board.wifi = cw_is(value, "wifi");
        if (!cw_board.wifi) {
            cw_wifi_forget();
        }
        return 0;
    case CW_SETTING_BIGNUM_ACCELERATOR:
        return use_accelerator(CW_ACCELERATOR_BIGNUM, on);
    case CW_SETTING_SHA_ACCELERATOR:
        return use_accelerator(CW_ACCELERATOR_SHA, on);
    case CW_SETTING_AES_ACCELERATOR:
        return use_accelerator(CW_ACCELERATOR_AES, on);
    case CW_SETTING_ECC_ACCELERATOR:
        return use_accelerator(CW_ACCELERATOR_ECC, on);
    case CW_SETTING_NIST_OPTIMISATION:
        cw_board.nist_optimisation = on;
        return 0;
    case CW_SETTING_FIXED_POINT:
        cw_board.fixed_point = on;
        return 0;
    case CW_SETTING_WINDOW_SIZE:
        cw_board.window_size = (uint8_t)number;
        return 0;
    case CW_SETTING_RSA_DRIVER:
        cw_board.rsa_driver = (uint8_t)number;
        return 0;
    case CW_SETTING_TLS_IN_BYTES:
        cw_board.tls_in_bytes = (uint16_t)number;
        return 0;
    case CW_SETTING_TLS_OUT_BYTES:
        cw_board.tls_out_bytes = (uint16_t)number;
        return 0;
    case CW_SETTING_DYNAMIC_BUFFERS:
        cw_board.dynamic_buffers = on;
        return 0;
    case CW_SETTING_KEEP_PEER_CERTIFICATE:
        cw_board.keep_peer_certificate = on;
        return 0;
    case CW_SETTING_HEAP_LIMIT_BYTES:
        cw_board.heap_limit_bytes = number;
        return 0;
#ifdef CW_WITH_EVERYTHING
    case CW_SETTING_SECURE_ELEMENT:
        cw_board.secure_element = on;
        return on ? cw_element_report() : 0;
#endif
    case CW_SETTING_BESIDE_WIFI:
        return require(setting, cw_port_simulate_wifi_load(on));
    case CW_SETTING_MARKER_PIN:
        return require(setting, cw_port_set_pin(CW_PIN_MARKER, number));
    case CW_SETTING_SDA_PIN:
        return require(setting, cw_port_set_pin(CW_PIN_SDA, number));
    case CW_SETTING_SCL_PIN:
        return require(setting, cw_port_set_pin(CW_PIN_SCL, number));
    default:
        return cw_refuse_value(setting);
    }
}

/* The host joins the pieces of a result, and a frame for each name would double the time. */
static void report_settings(void) {
    char names[160];
    size_t size = 0;
    for (CwSetting setting = 0; setting < CW_SETTINGS_END; setting++) {
        const size_t length = cw_min(strlen(CW_DECLARED[setting].name), sizeof names - 1);
        if (size + length >= sizeof names) {
            cw_info("settings", names, size);
            size = 0;
        }
        if (cw_implements(setting)) {
            memcpy(names + size, CW_DECLARED[setting].name, length);
            names[size + length] = ' ';
            size += length + 1;
        }
    }
    cw_info("settings", names, size);
}

void cw_board_hello(void) {
    cw_info_text("protocol", "1");
    cw_info_text("firmware", "cipherwatt");
    cw_boot_report();
    cw_info_text("platform", cw_port_name());
    cw_info_number("simulated", cw_port_simulated());
    cw_info_text("library", CW_LIBRARY);
#ifndef CW_BUNDLED
    cw_library_report();
#endif
    cw_info_number("clock_mhz", cw_port_clock_mhz());
    cw_info_number("hardware_entropy", cw_has_hardware_entropy());
    report_settings();
}
