//! The radio, as a station or an access point, and the `cw_port_wifi_` and `cw_port_net_` functions.

use alloc::boxed::Box;
use core::ffi::{CStr, c_char, c_int};
use core::pin::Pin;
use core::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use cipherwatt_espressif::{items, items_mut};
use embassy_net_driver::Driver;
use esp_hal::peripherals::WIFI;
use esp_hal::rng::Rng;
use esp_radio::wifi::ap::AccessPointConfig;
use esp_radio::wifi::sta::StationConfig;
use esp_radio::wifi::{
    AuthenticationMethodConfig as Authentication, Config, ConnectionError, DisconnectReason,
    Interface, PowerSaveMode, WifiController, WifiRxToken, WifiTxToken,
};
use smoltcp::phy;

use crate::network::{AGAIN, FAILED, Network};
use crate::{Own, with_news};

const NO_NETWORK: c_int = -4;
const BAD_PASSWORD: c_int = -5;
const JOIN_TRIES: usize = 3;

/// Fields drop in this order: the interface before its controller.
struct Radio {
    network: Network<Air>,
    state: State,
}

enum State {
    Joining(Pin<Box<dyn Future<Output = State>>>),
    Station(WifiController<'static>),
    AccessPoint { _controller: WifiController<'static> },
    Refused { why: c_int, _controller: WifiController<'static> },
}

static RADIO: Own<Radio> = Own::empty();

static WAKES_THE_CORE: RawWakerVTable =
    RawWakerVTable::new(|data| RawWaker::new(data, &WAKES_THE_CORE), wake, wake, |_| ());

fn wake(_: *const ()) {
    with_news(|news| news.try_give_from_isr(None));
}

fn with_context<R>(work: impl FnOnce(&mut Context) -> R) -> R {
    work(&mut Context::from_waker(&unsafe { Waker::new(core::ptr::null(), &WAKES_THE_CORE) }))
}

struct Air(Interface);
struct Received(WifiRxToken);
struct Sendable(WifiTxToken);

impl phy::Device for Air {
    type RxToken<'a> = Received;
    type TxToken<'a> = Sendable;

    fn receive(&mut self, _: smoltcp::time::Instant) -> Option<(Received, Sendable)> {
        let tokens = with_context(|context| Driver::receive(&mut self.0, context));
        tokens.map(|(received, sendable)| (Received(received), Sendable(sendable)))
    }

    fn transmit(&mut self, _: smoltcp::time::Instant) -> Option<Sendable> {
        with_context(|context| Driver::transmit(&mut self.0, context)).map(Sendable)
    }

    fn capabilities(&self) -> phy::DeviceCapabilities {
        let mut capabilities = phy::DeviceCapabilities::default();
        capabilities.max_transmission_unit = self.0.capabilities().max_transmission_unit;
        capabilities
    }
}

impl phy::RxToken for Received {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, work: F) -> R {
        self.0.consume_token(|bytes| work(bytes))
    }
}

impl phy::TxToken for Sendable {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, size: usize, work: F) -> R {
        self.0.consume_token(size, work)
    }
}

async fn join(mut controller: WifiController<'static>) -> State {
    use DisconnectReason::*;
    let mut why = FAILED;
    for _ in 0..JOIN_TRIES {
        why = match controller.connect_async().await {
            Ok(_) => return State::Station(controller),
            Err(ConnectionError::Failed(info)) => match info.reason {
                NoAccessPointFound => NO_NETWORK,
                AuthenticationFailed
                | FourWayHandshakeTimeout
                | HandshakeTimeout
                | NoAccessPointFoundWithCompatibleSecurity
                | NoAccessPointFoundInAuthmodeThreshold => BAD_PASSWORD,
                _ => FAILED,
            },
            Err(_) => FAILED,
        };
    }
    State::Refused { why, _controller: controller }
}

fn start(access_point: bool, ssid: &[u8], password: &[u8], power_save: bool) -> Option<Radio> {
    let ssid = ssid.try_into().ok()?;
    let lock = match password {
        [] => Authentication::Open,
        _ => Authentication::Wpa2Personal(password.try_into().ok()?),
    };
    let config = if access_point {
        Config::AccessPoint(AccessPointConfig::default().with_ssid(ssid).with_authentication(lock))
    } else {
        Config::Station(StationConfig::default().with_ssid(ssid).with_authentication(lock))
    };
    let mut controller = WifiController::new(unsafe { WIFI::steal() }, Default::default()).ok()?;
    controller.set_config(&config).ok()?;
    let saving = if power_save { PowerSaveMode::Minimum } else { PowerSaveMode::None };
    controller.set_power_saving(saving).ok()?;
    let (interface, state) = if access_point {
        (Interface::try_access_point()?, State::AccessPoint { _controller: controller })
    } else {
        (Interface::try_station()?, State::Joining(Box::pin(join(controller))))
    };
    let mac = interface.mac_address();
    Some(Radio {
        network: Network::new(Air(interface), mac, access_point, Rng::new().random()),
        state,
    })
}

pub fn is_on() -> bool {
    RADIO.get().is_some()
}

/// Does what is due, and returns the microseconds until more is.
pub fn serve() -> Option<u32> {
    let mut radio = RADIO.get();
    let radio = radio.as_mut()?;
    if let State::Joining(joining) = &mut radio.state {
        match with_context(|context| joining.as_mut().poll(context)) {
            Poll::Ready(state) => radio.state = state,
            Poll::Pending => return None,
        }
    }
    Some(radio.network.serve())
}

/// Serves the network before and after `work`, so that what it queues leaves at once.
fn on_network(work: impl FnOnce(&mut Network<Air>) -> c_int) -> c_int {
    serve();
    let result = RADIO.get().as_mut().map_or(FAILED, |radio| work(&mut radio.network));
    serve();
    result
}

#[unsafe(no_mangle)]
extern "C" fn cw_port_has_wifi() -> bool {
    true
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cw_port_wifi_start(
    access_point: bool,
    ssid: *const c_char,
    password: *const c_char,
    power_save: bool,
) -> c_int {
    let (ssid, password) = unsafe { (CStr::from_ptr(ssid), CStr::from_ptr(password)) };
    *RADIO.get() = start(access_point, ssid.to_bytes(), password.to_bytes(), power_save);
    if is_on() { 0 } else { FAILED }
}

#[unsafe(no_mangle)]
extern "C" fn cw_port_wifi_status(address: &mut [u8; 4]) -> c_int {
    serve();
    let radio = RADIO.get();
    let Some(radio) = radio.as_ref() else { return FAILED };
    match (&radio.state, radio.network.address()) {
        (State::Refused { why, .. }, _) => *why,
        (State::Station(controller), _) if !controller.is_connected() => FAILED,
        (State::Joining(_), _) | (_, None) => AGAIN,
        (_, Some(own)) => {
            *address = own.octets();
            0
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn cw_port_wifi_stop() {
    *RADIO.get() = None;
}

#[unsafe(no_mangle)]
extern "C" fn cw_port_net_listen(port: u16) -> c_int {
    on_network(|network| network.listen(Some(port)))
}

#[unsafe(no_mangle)]
extern "C" fn cw_port_net_unlisten() {
    on_network(|network| network.listen(None));
}

#[unsafe(no_mangle)]
extern "C" fn cw_port_net_accept() -> c_int {
    on_network(Network::accept)
}

#[unsafe(no_mangle)]
extern "C" fn cw_port_net_connect(address: &[u8; 4], port: u16, datagram: bool) -> c_int {
    on_network(|network| network.connect(((*address).into(), port), datagram))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cw_port_net_send(data: *const u8, size: usize) -> c_int {
    on_network(|network| network.send(unsafe { items(data, size) }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cw_port_net_receive(data: *mut u8, size: usize) -> c_int {
    on_network(|network| network.receive(unsafe { items_mut(data, size) }))
}

#[unsafe(no_mangle)]
extern "C" fn cw_port_net_close() {
    on_network(Network::close);
}
