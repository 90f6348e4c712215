"""MQTT: the workloads, an embedded broker, and the way to the user's own."""
