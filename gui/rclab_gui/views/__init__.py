"""The views of the reservoir's activity in the main window's central widget."""
