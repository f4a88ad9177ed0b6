"""The non-modal tool windows."""
