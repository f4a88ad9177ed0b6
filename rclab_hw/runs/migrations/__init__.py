"""All knowledge of the run and model formats that earlier releases wrote."""
