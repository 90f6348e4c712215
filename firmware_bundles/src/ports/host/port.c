/* The core as a POSIX program, for tests under sanitizers.
 *
 * It prints the address of its serial port, a TCP port on the loopback interface. Its "Wi-Fi" is
 * that interface too: one network, "bench", with the password "correct horse".
 */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "cw_port.h"

static int serial_listener, serial = -1, listener = -1, connection = -1;
static int wifi_status = CW_NET_FAILED;
static uint32_t clock_mhz = 160;

static void drop(int *descriptor) {
    if (*descriptor >= 0) {
        close(*descriptor);
    }
    *descriptor = -1;
}

static int promptly(int descriptor) {
    const int on = 1;
    if (descriptor >= 0) {
        setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    }
    return descriptor;
}

/* Returns the port, which the system chooses. */
static int listen_on(int *descriptor) {
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof place;
    *descriptor = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (*descriptor < 0 || bind(*descriptor, (struct sockaddr *)&place, size) != 0 ||
        listen(*descriptor, 4) != 0 || getsockname(*descriptor, (struct sockaddr *)&place, &size) != 0) {
        return CW_NET_FAILED;
    }
    return ntohs(place.sin_port);
}

static int outcome(ssize_t count) {
    if (count < 0) {
        return errno == EAGAIN ? CW_NET_AGAIN : CW_NET_FAILED;
    }
    return count == 0 ? CW_NET_CLOSED : (int)count;
}

int main(void) {
    printf("socket://127.0.0.1:%d\n", listen_on(&serial_listener));
    (void)fflush(stdout);
    cw_main();
    return 0;
}

const char *cw_port_name(void) { return "host"; }
void cw_port_marker(bool high) { (void)high; }
void *cw_port_alloc(size_t size) { return malloc(size); }
void cw_port_free(void *block) { free(block); }
bool cw_port_has_baud(uint32_t baud) { return baud > 0; }
bool cw_port_entropy(uint8_t *data, size_t size) { return getentropy(data, size) == 0; }
uint32_t cw_port_clock_mhz(void) { return clock_mhz; }

bool cw_port_set_clock_mhz(uint32_t mhz) {
    clock_mhz = mhz;
    return true;
}

uint64_t cw_port_time_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((uint64_t)now.tv_sec * 1000000) + ((uint64_t)now.tv_nsec / 1000);
}

size_t cw_port_read(uint8_t *data, size_t size) {
    if (serial < 0) {
        serial = promptly(accept(serial_listener, NULL, NULL));
    }
    const int count = serial < 0 ? CW_NET_AGAIN : outcome(recv(serial, data, size, MSG_DONTWAIT));
    if (count < CW_NET_AGAIN) {
        drop(&serial);
    }
    return count > 0 ? (size_t)count : 0;
}

void cw_port_write(const uint8_t *data, size_t size) {
    if (serial >= 0) {
        send(serial, data, size, MSG_NOSIGNAL);
    }
}

void cw_port_wait(uint32_t limit_us) {
    const bool serving = limit_us != CW_FOREVER;
    struct pollfd watched[] = {{serial < 0 ? serial_listener : serial, POLLIN, 0},
                               {connection < 0 ? listener : connection, POLLIN, 0}};
    poll(watched, serving ? 2 : 1, serving ? (int)(limit_us / 1000) : -1);
}

bool cw_port_has_wifi(void) { return true; }
void cw_port_wifi_stop(void) { wifi_status = CW_NET_FAILED; }

int cw_port_wifi_start(bool access_point, const char *ssid, const char *password, bool power_save) {
    (void)power_save;
    wifi_status = 0;
    if (!access_point && strcmp(ssid, "bench") != 0) {
        wifi_status = CW_NET_NO_NETWORK;
    } else if (!access_point && strcmp(password, "correct horse") != 0) {
        wifi_status = CW_NET_BAD_PASSWORD;
    }
    return 0;
}

int cw_port_wifi_status(uint8_t address[4]) {
    const uint32_t loopback = htonl(INADDR_LOOPBACK);
    memcpy(address, &loopback, sizeof loopback);
    return wifi_status;
}

int cw_port_net_listen(uint16_t port) {
    (void)port;
    return listen_on(&listener);
}

void cw_port_net_unlisten(void) { drop(&listener); }
void cw_port_net_close(void) { drop(&connection); }

int cw_port_net_accept(void) {
    connection = promptly(accept(listener, NULL, NULL));
    return connection >= 0 ? 0 : outcome(-1);
}

int cw_port_net_connect(const uint8_t address[4], uint16_t port, bool datagram) {
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_port = htons(port)};
    memcpy(&place.sin_addr, address, sizeof place.sin_addr);
    connection = promptly(socket(AF_INET, datagram ? SOCK_DGRAM : SOCK_STREAM, 0));
    return connection >= 0 && connect(connection, (struct sockaddr *)&place, sizeof place) == 0
               ? 0
               : CW_NET_FAILED;
}

int cw_port_net_send(const uint8_t *data, size_t size) {
    return outcome(send(connection, data, size, MSG_DONTWAIT | MSG_NOSIGNAL));
}

int cw_port_net_receive(uint8_t *data, size_t size) {
    return outcome(recv(connection, data, size, MSG_DONTWAIT));
}
