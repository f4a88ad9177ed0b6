"""The Qt front end of `rclab_hw.live.Workbench`. It contains no application logic."""
