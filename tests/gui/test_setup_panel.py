"""Choosing a setup."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QApplication,
    QLabel,
    QMenu,
    QToolButton,
)

from cipherwatt.bench.plans.plan import load_plan
from cipherwatt.gui.form import Form, plain
from cipherwatt.gui.search import find, presets
from cipherwatt.model.errors import InputError
from cipherwatt.model.settings import Setting


def test_the_network_s_name_is_in_view_once_wi_fi_is_chosen(desk):
    panel = desk.window.panel
    panel.setup_form.choose(board="esp32c3")
    assert not panel.connection_form.fields["wifi_ssid"].isVisible()
    panel.setup_form.choose(link="wifi")
    assert panel.connection_form.fields["wifi_ssid"].isVisible()


def test_a_sweep_is_copied_as_a_plan_with_the_warm_up_that_is_shown(desk, tmp_path):
    panel = desk.window.panel
    assert panel.amount_form.values["warmup"] == 0
    panel.setup_form.sweep("resumption", [True, False])
    panel.setup_form.sweep("key", ["rsa2048", "secp256r1"])
    assert panel.setup_form.fields["resumption"].control.text() == "On and off"
    assert panel.amount_form.values["warmup"] == panel.plan().warmup == 1
    desk.menu("Copy as command")
    (tmp_path / "plan.toml").write_text(QApplication.clipboard().text(), "utf-8")
    setups = load_plan("plan.toml").expand(desk.window.catalog).setups
    assert len(setups) == 4 and setups == panel.plan().expand(desk.window.catalog).setups


def test_a_refused_entry_names_its_label_and_can_be_put_back(desk):
    form = desk.window.panel.amount_form
    desk.type(form, "count", "0")
    assert form.error.cause.startswith(f"{form.fields['count'].setting.caption} cannot be 0.")
    desk.window.panel.finish_entry()  # As Run does.
    assert form.error
    desk.type(form, "count", "10")
    assert (form.error, form.values["count"]) == (None, 10)


def test_a_number_s_unit_is_in_its_label_its_accessible_name_and_the_search(qtbot):
    period = Setting("period_s", "Period", 1.0, unit="s")
    qtbot.addWidget(form := Form(plain([period])))
    assert "Period (s)" in [label.text() for label in form.findChildren(QLabel)]
    assert form.fields["period_s"].control.accessibleName() == "Period (s)"
    assert find([period], "period_s")[0].text == "Period (s)…"


def test_an_emptied_field_returns_to_its_default_and_shows_the_placeholder(desk):
    form = desk.window.panel.amount_form
    desk.type(form, "precision_percent", "5")
    desk.type(form, "precision_percent", " ")
    line = form.fields["precision_percent"].control
    assert (form.values["precision_percent"], line.text(), line.placeholderText()) == (0, "", "Off")


def test_what_was_not_chosen_follows_the_key(desk):
    desk.example().show(2)
    desk.menu("Reuse this setup")
    panel = desk.window.panel
    form = panel.setup_form
    assert desk.window.document.run(2).info.setup.values().items() <= panel.setup().values().items()
    form.fields["suite"].findChild(QToolButton).click()
    form.fields["suite"].findChild(QMenu).close()
    form.fields["key"].edited.emit("secp384r1")
    assert form.values["group"] == "secp384r1"
    form.fields["key"].edited.emit("rsa2048")
    assert (form.values["key"], form.values["suite"]) == ("rsa2048", "ECDHE-RSA-AES128-GCM-SHA256")


def search(desk, text):
    box = desk.window.panel.search
    desk.qtbot.keyClicks(box, text)
    desk.qtbot.keyClick(box, Qt.Key.Key_Return)
    return desk.window.panel.setup_form.values


def test_a_suite_is_chosen_by_its_parts(desk):
    form = desk.window.panel.setup_form
    boxes = form.parts["suite"].boxes

    def pick(title, text):
        boxes[title].activated.emit(boxes[title].findText(text))
        return form.values["suite"]

    assert pick("Cipher", "ChaCha20-Poly1305") == "ECDHE-ECDSA-CHACHA20-POLY1305"
    assert pick("Authentication", "RSA certificate") == "ECDHE-RSA-CHACHA20-POLY1305"
    assert form.values["key"] == "rsa2048" and boxes["Cipher"].count() == 3
    assert pick("Protocol", "TLS 1.3") == "TLS_CHACHA20_POLY1305_SHA256"
    assert boxes["Authentication"].isHidden()
    assert pick("Protocol", "None (plain text)") == "none"


@pytest.mark.slow
def test_the_search_takes_openssl_and_iana_names_and_finds_folded_options(desk):
    assert search(desk, "PSK-AES128-CCM")["suite"] == "PSK-AES128-CCM"
    assert search(desk, "TLS_ECDHE_ECDSA_WITH_AES_256_CCM_8")["suite"] == "ECDHE-ECDSA-AES256-CCM8"
    desk.qtbot.keyClicks(desk.window.panel.search, "ecdsa chacha")
    desk.qtbot.keyClick(QApplication.activePopupWidget(), Qt.Key.Key_Return)
    assert desk.window.panel.setup().suite == "ECDHE-ECDSA-CHACHA20-POLY1305"
    desk.qtbot.keyClicks(desk.window.panel.search, "clock")
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Down, Qt.Key.Key_Return):
        desk.qtbot.keyClick(QApplication.activePopupWidget(), key)
    assert desk.window.panel.setup().clock_mhz == 240
    assert search(desk, "p-384")["key"] == "secp384r1"
    assert search(desk, "resumption on")["resumption"] is True
    assert desk.window.panel.setup_form.fields["resumption"].isVisible()


@pytest.mark.slow
@pytest.mark.parametrize("preset", presets()["preset"], ids=lambda preset: preset["title"])
def test_a_preset_gives_its_setup_on_the_chosen_board(desk, preset):
    desk.window.panel.setup_form.choose(board="virtual-esp32c3", payload_bytes=9)
    search(desk, preset["title"])
    wanted = desk.window.catalog.resolve({"board": "virtual-esp32c3", **preset["setup"]})
    assert desk.window.panel.setup() == wanted


@pytest.mark.slow
def test_the_window_fits_a_small_screen_on_every_page(desk, swept):
    """Full HD at 200 % leaves 960 by 500, less a task bar."""
    for index in range(desk.window.pages.tabs.count()):
        desk.window.pages.tabs.setCurrentIndex(index)
        least = desk.window.minimumSizeHint()
        assert least.width() <= 950 and least.height() <= 480


def test_the_meter_s_defaults_follow_the_board_and_another_choice_is_copied(desk):
    panel = desk.window.panel
    panel.setup_form.choose(board="virtual-nucleo-f401re")
    assert panel.meter_form.values["measuring_point"] == "3.3 V" and not panel.rig().meter_settings
    panel.meter_form.choose(measuring_point="5 V")
    desk.menu("Copy as command")
    assert "measuring_point=5 V" in QApplication.clipboard().text()


def test_a_boards_port_is_not_taken_for_the_log_of_an_owners_firmware(desk):
    panel = desk.window.panel
    panel.setup_form.choose(board="esp32c3")
    panel.connection_form.choose(port="/nowhere/a")
    panel.setup_form.choose(board="external")
    assert not panel.rig().connection.get("port")


def test_an_rsa_key_shows_its_warm_up_and_the_user_can_turn_that_off(desk):
    panel = desk.window.panel
    assert panel.amount_form.values["warmup"] == 0
    panel.setup_form.choose(key="rsa2048")
    assert panel.amount_form.values["warmup"] == 1
    panel.amount_form.choose(warmup=0)
    desk.menu("Copy as command")
    assert "--warmup 0" in QApplication.clipboard().text()


def test_run_reads_the_sdkconfig_again_and_refuses_one_that_is_gone(desk, tmp_path):
    (path := tmp_path / "sdkconfig").write_text("CONFIG_MBEDTLS_HARDWARE_MPI=y")
    panel = desk.window.panel
    panel.setup_form.choose(sdkconfig=str(path))
    path.write_text("CONFIG_MBEDTLS_HARDWARE_MPI=n")
    panel.finish_entry()
    assert panel.setup().options["bignum_accelerator"] is False
    path.unlink()
    panel.finish_entry()
    with pytest.raises(InputError, match="There is no file"):
        panel.setup()


@pytest.mark.slow
def test_the_form_says_what_else_a_choice_has_changed(desk):
    panel = desk.window.panel
    assert not panel.also_changed.isVisible()
    panel.setup_form.fields["key"].edited.emit("rsa2048")
    assert panel.also_changed.isVisible()
    assert panel.also_changed.text() == "Also changed: cipher suite to ECDHE-RSA-AES128-GCM-SHA256."
    panel.setup_form.fields["clock_mhz"].edited.emit(80)
    assert not panel.also_changed.isVisible()
    panel.setup_form.load({"workload": "mqtt"})
    panel.setup_form.fields["server"].edited.emit("aws-iot")
    assert "key to RSA-2048" in panel.also_changed.text()
    assert "rsa2048" not in panel.also_changed.text()
