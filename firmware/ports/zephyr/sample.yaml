sample:
  name: hushmeter meter
  description: Encrypts the readings of a P1 port or a pulse input, and delivers them over MQTT
common:
  build_only: true
  tags: hushmeter
tests:
  hushmeter.meter.full:
    platform_allow: &every-board
      - native_sim
      - nrf52840dk/nrf52840
      - nucleo_f767zi
    integration_platforms: *every-board
  hushmeter.meter.lean:
    platform_allow: *every-board
    integration_platforms: *every-board
    extra_configs:
      - CONFIG_HUSHMETER_LEAN=y
  hushmeter.meter.tls:
    platform_allow: &with-ethernet
      - nucleo_f767zi
    integration_platforms: *with-ethernet
    extra_args: EXTRA_CONF_FILE=tls.conf
    extra_configs:
      - CONFIG_METER_TLS_CA_FILE="build-only-ca.pem"
