/* The bridge on an ATmega328P at 16 MHz (Uno, Nano): SDA on A4, SCL on A5, the marker on D2. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <util/atomic.h>
#include <util/delay.h>
#include <util/twi.h>

#include "bridge.h"

/* An Uno's ceramic resonator is good to 0.5 %. */
enum { CLOCK_PPM = 5000, RING = 256, TWI_PATIENCE = 4000 };

typedef struct {
    uint8_t bytes[RING], head, tail;
} Ring;

static volatile Ring sending, received;
static volatile uint32_t overflows;

ISR(TIMER1_OVF_vect) { overflows++; }

uint32_t bridge_port_micros(void) {
    uint32_t high = 0;
    uint16_t ticks = 0;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
        ticks = TCNT1;
        high = overflows + ((TIFR1 & _BV(TOV1)) != 0 && ticks < 0x8000);
    }
    return (high << 15U) | (ticks >> 1U); /* two ticks to the microsecond */
}

ISR(INT0_vect) {
    const bool high = (PIND & _BV(PD2)) != 0;
    bridge_edge(bridge_port_micros(), high);
}

ISR(USART_RX_vect) { received.bytes[received.head++] = UDR0; }

ISR(USART_UDRE_vect) {
    if (sending.tail == sending.head) {
        UCSR0B &= (uint8_t)~_BV(UDRIE0);
    } else {
        UDR0 = sending.bytes[sending.tail++];
    }
}

int bridge_port_receive(void) {
    return received.tail == received.head ? -1 : received.bytes[received.tail++];
}

void bridge_port_send(uint8_t byte) {
    while ((uint8_t)(sending.head + 1) == sending.tail) { /* a UART always drains */
    }
    sending.bytes[sending.head] = byte;
    sending.head++;
    UCSR0B |= _BV(UDRIE0);
}

void bridge_port_flush(void) {}

/* Starts one step on the bus, and returns the status that it ends in. */
static uint8_t step(uint8_t control) {
    TWCR = control | _BV(TWINT) | _BV(TWEN);
    for (uint16_t i = 0; i < TWI_PATIENCE; i++) {
        if ((TWCR & _BV(TWINT)) != 0) {
            return TW_STATUS;
        }
    }
    return TW_BUS_ERROR;
}

static uint8_t send(uint8_t byte) {
    TWDR = byte;
    const uint8_t status = step(0);
    if (status == TW_MT_SLA_ACK || status == TW_MT_DATA_ACK || status == TW_MR_SLA_ACK) {
        return BRIDGE_OK;
    }
    return status == TW_MT_SLA_NACK || status == TW_MT_DATA_NACK || status == TW_MR_SLA_NACK
               ? BRIDGE_NO_ANSWER
               : BRIDGE_STALLED;
}

static uint8_t call(uint8_t address_byte) {
    const uint8_t status = step(_BV(TWSTA));
    return status == TW_START || status == TW_REP_START ? send(address_byte) : BRIDGE_STALLED;
}

/* Nine clocks let a chip that is stuck in mid-byte release SDA (NXP UM10204, 3.1.16). */
static void free_bus(void) {
    TWCR = 0;
    for (uint8_t i = 0; i < 9; i++) {
        PORTC &= (uint8_t)~_BV(PC5);
        DDRC |= _BV(PC5);
        _delay_us(5);
        DDRC &= (uint8_t)~_BV(PC5);
        _delay_us(5);
    }
}

uint8_t bridge_port_i2c(uint8_t address, const uint8_t *out, uint8_t out_size, uint8_t *in,
                        uint8_t in_size) {
    uint8_t status = out_size > 0 ? call((uint8_t)(address << 1U)) : BRIDGE_OK;
    for (uint8_t i = 0; i < out_size && status == BRIDGE_OK; i++) {
        status = send(out[i]);
    }
    if (in_size > 0 && status == BRIDGE_OK) {
        status = call((uint8_t)((address << 1U) | 1U));
    }
    for (uint8_t i = 0; i < in_size && status == BRIDGE_OK; i++) {
        const uint8_t got = step(i + 1 < in_size ? _BV(TWEA) : 0);
        status = got == TW_MR_DATA_ACK || got == TW_MR_DATA_NACK ? BRIDGE_OK : BRIDGE_STALLED;
        in[i] = TWDR;
    }
    if (status == BRIDGE_STALLED) {
        free_bus();
        return status;
    }
    TWCR = _BV(TWINT) | _BV(TWSTO) | _BV(TWEN);
    for (uint16_t i = 0; i < TWI_PATIENCE && (TWCR & _BV(TWSTO)) != 0; i++) {
    }
    return status;
}

int main(void) {
    UCSR0A = _BV(U2X0);
    UBRR0 = (F_CPU / 8 / BRIDGE_BAUD) - 1;
    UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0);
    TCCR1B = _BV(CS11);
    TIMSK1 = _BV(TOIE1);
    TWBR = ((F_CPU / BRIDGE_I2C_HZ) - 16) / 2;
    /* No pull-up on the marker: it would put 5 V on a 3.3 V pin. */
    EICRA = _BV(ISC00);
    EIMSK = _BV(INT0);
    sei();
    bridge_start("Arduino Uno or Nano", CLOCK_PPM);
    for (;;) {
        bridge_step();
    }
}
