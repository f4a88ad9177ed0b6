"""The byte protocol, and the driver that pipelines and verifies its transactions."""
