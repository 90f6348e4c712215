/* Runs the ESP32 port as a program, with the same serial port and "Wi-Fi" as ports/host. */
#include <arpa/inet.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/time.h>
#include <unistd.h>

#include "WiFi.h"
#include "bootloader_random.h"
#include "esp_random.h"
#include "esp_timer.h"
extern "C" {
#include "cw_sockets.h"
}

HardwareSerial Serial0;
WiFiClass WiFi;

static int listener, serial = -1;
static uint32_t clock_mhz = 240;
static wifi_mode_t radio = WIFI_OFF;
static wl_status_t joined = WL_DISCONNECTED;
static bool adc_noise, stores_passwords = true;
static void (*on_refusal)(WiFiEvent_t, WiFiEventInfo_t);

int main() {
    printf("socket://127.0.0.1:%d\n", cw_socket_listen(&listener, 0));
    (void)fflush(stdout);
    setup();
    loop();
}

void delay(uint32_t ms) { usleep(1000 * ms); }
void pinMode(uint8_t, uint8_t) {}
void digitalWrite(uint8_t, uint8_t) {}
uint32_t getCpuFrequencyMhz() { return clock_mhz; }
int settimeofday(const timeval *, const struct timezone *) noexcept { return 0; }
void bootloader_random_enable() { adc_noise = true; }
void bootloader_random_disable() { adc_noise = false; }

bool setCpuFrequencyMhz(uint32_t cpu_freq_mhz) {
    clock_mhz = cpu_freq_mhz;
    return true;
}

/* Exactly one source of noise may be on. */
void esp_fill_random(void *buffer, size_t size) {
    if (adc_noise == (radio != WIFI_OFF) || getentropy(buffer, size) != 0) {
        abort();
    }
}

int64_t esp_timer_get_time() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * 1000000) + (now.tv_nsec / 1000);
}

void HardwareSerial::begin(unsigned long) {}
void HardwareSerial::updateBaudRate(unsigned long) {}
void HardwareSerial::flush() {}
size_t HardwareSerial::setRxBufferSize(size_t new_size) { return new_size; }

size_t HardwareSerial::read(uint8_t *buffer, size_t size) {
    serial = serial < 0 ? cw_socket_accept(listener) : serial;
    const int count = serial < 0 ? -1 : cw_socket_receive(serial, buffer, size);
    if (count < -1) {
        cw_socket_close(&serial);
    }
    return count > 0 ? count : 0;
}

size_t HardwareSerial::write(const uint8_t *buffer, size_t size) {
    return serial < 0 ? 0 : send(serial, buffer, size, MSG_NOSIGNAL);
}

void WiFiClass::persistent(bool persistent) { stores_passwords = persistent; }
wifi_mode_t WiFiClass::getMode() { return radio; }
wl_status_t WiFiClass::status() { return joined; }
bool WiFiClass::setSleep(bool) { return true; }
bool WiFiClass::softAP(const char *, const char *passphrase) { return strlen(passphrase) >= 8; }
uint32_t WiFiClass::localIP() { return htonl(INADDR_LOOPBACK); }
uint32_t WiFiClass::softAPIP() { return localIP(); }

size_t WiFiClass::onEvent(void (*callback)(WiFiEvent_t, WiFiEventInfo_t), WiFiEvent_t) {
    on_refusal = callback;
    return 1;
}

bool WiFiClass::mode(wifi_mode_t mode) {
    radio = mode;
    joined = WL_DISCONNECTED;
    return true;
}

wl_status_t WiFiClass::begin(const char *ssid, const char *passphrase) {
    if (stores_passwords) {
        abort();
    }
    if (strcmp(ssid, "bench") != 0) {
        on_refusal(ARDUINO_EVENT_WIFI_STA_DISCONNECTED, {{WIFI_REASON_NO_AP_FOUND}});
    } else if (strcmp(passphrase, "correct horse") != 0) {
        on_refusal(ARDUINO_EVENT_WIFI_STA_DISCONNECTED, {{WIFI_REASON_4WAY_HANDSHAKE_TIMEOUT}});
    } else {
        joined = WL_CONNECTED;
    }
    return WL_DISCONNECTED;
}
