/* The port to the Arduino core for ESP32 3.x. CipherWatt builds it beside copies of the core's
 * files and of cw_sockets.c. The link is UART0, and the marker is GPIO4. */
#include <WiFi.h>
#include <bootloader_random.h>
#include <esp_random.h>
#include <esp_timer.h>
#include <sys/time.h>

#include "cw_port.h"

SET_LOOP_TASK_STACK_SIZE(16 * 1024);

enum { MARKER_PIN = 4 };

static volatile int refusal = CW_NET_AGAIN;

static void note_refusal(WiFiEvent_t event, WiFiEventInfo_t info) {
    const uint8_t reason = info.wifi_sta_disconnected.reason;
    (void)event;
    if (reason == WIFI_REASON_NO_AP_FOUND) {
        refusal = CW_NET_NO_NETWORK;
    } else if (reason == WIFI_REASON_AUTH_FAIL || reason == WIFI_REASON_HANDSHAKE_TIMEOUT ||
               reason == WIFI_REASON_4WAY_HANDSHAKE_TIMEOUT) {
        refusal = CW_NET_BAD_PASSWORD;
    }
}

void setup() {
    pinMode(MARKER_PIN, OUTPUT);
    Serial0.setRxBufferSize(2048);
    Serial0.begin(115200);
    WiFi.persistent(false); /* keeps the password out of flash */
    WiFi.onEvent(note_refusal, ARDUINO_EVENT_WIFI_STA_DISCONNECTED);
}

void loop() { cw_main(); }

const char *cw_port_name() { return "arduino"; }
size_t cw_port_read(uint8_t *data, size_t size) { return Serial0.read(data, size); }
bool cw_port_has_baud(uint32_t baud) { return baud <= 2000000; }
void cw_port_set_baud(uint32_t baud) { Serial0.updateBaudRate(baud); }
uint64_t cw_port_time_us() { return (uint64_t)esp_timer_get_time(); }
uint32_t cw_port_clock_mhz() { return getCpuFrequencyMhz(); }
bool cw_port_set_clock_mhz(uint32_t mhz) { return mhz >= 80 && setCpuFrequencyMhz(mhz); }
void cw_port_marker(bool high) { digitalWrite(MARKER_PIN, high ? HIGH : LOW); }
void *cw_port_alloc(size_t size) { return malloc(size); }
void cw_port_free(void *block) { free(block); }
bool cw_port_has_wifi() { return true; }
void cw_port_wifi_stop() { WiFi.mode(WIFI_OFF); }

void cw_port_write(const uint8_t *data, size_t size) {
    Serial0.write(data, size);
    Serial0.flush();
}

/* One tick of FreeRTOS, in which the core idles. */
void cw_port_wait(uint32_t limit_us) {
    (void)limit_us;
    delay(1);
}

/* The generator is truly random only with noise to feed it: the radio's, or else the ADC's. */
bool cw_port_entropy(uint8_t *data, size_t size) {
    const bool silent = WiFi.getMode() == WIFI_OFF;
    if (silent) {
        bootloader_random_enable();
    }
    esp_fill_random(data, size);
    if (silent) {
        bootloader_random_disable();
    }
    return true;
}

void cw_port_set_date(uint64_t unix_s) {
    const timeval now = {(time_t)unix_s, 0};
    settimeofday(&now, nullptr);
}

int cw_port_wifi_start(bool access_point, const char *ssid, const char *password, bool power_save) {
    refusal = CW_NET_AGAIN;
    WiFi.mode(access_point ? WIFI_AP : WIFI_STA);
    WiFi.setSleep(power_save);
    const bool started = access_point ? WiFi.softAP(ssid, password)
                                      : WiFi.begin(ssid, password) != WL_CONNECT_FAILED;
    return started ? 0 : CW_NET_FAILED;
}

int cw_port_wifi_status(uint8_t address[4]) {
    const bool access_point = WiFi.getMode() == WIFI_AP;
    if (!access_point && WiFi.status() != WL_CONNECTED) {
        return WiFi.getMode() == WIFI_OFF ? (int)CW_NET_FAILED : refusal;
    }
    const uint32_t own = access_point ? WiFi.softAPIP() : WiFi.localIP();
    memcpy(address, &own, sizeof own);
    return 0;
}
